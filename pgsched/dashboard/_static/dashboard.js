// Every page works without this script. It adds the viewer's time zone and refreshing, and keeps
// the viewer's place on a page through an action.
"use strict";

const REFRESH_MS = 3000;
const ANSWER_MS = 15000;
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
const relative = new Intl.RelativeTimeFormat("en");
const main = document.querySelector("main");
const live = document.querySelector("#live input");
const stale = document.getElementById("stale");
const PLACE = "pgsched place";
let readAt = new Date();

function inZone(text) {
  const instant = new Date(text);
  return instant.toLocaleString(undefined, {
    year: instant.getFullYear() === new Date().getFullYear() ? undefined : "numeric",
    month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23",
    second: instant.getSeconds() ? "2-digit" : undefined,
  });
}

function fromNow(text) {
  const seconds = (new Date(text) - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  return unit ? relative.format(Math.trunc(seconds / size), unit) : "just now";
}

function localise(root) {
  for (const time of root.querySelectorAll("time")) {
    const [shown, hint] = time.dataset.style === "relative" ? [fromNow, inZone] : [inZone, fromNow];
    time.title = `${hint(time.dateTime)} (${time.textContent})`;
    time.textContent = shown(time.dateTime);
  }
  for (const cell of root.querySelectorAll("[data-at]")) {
    cell.title = `${inZone(cell.dataset.at)}: ${cell.dataset.word}`;
    if (cell.ariaLabel) cell.ariaLabel = cell.title;
  }
}

// Changes only what differs, so that focus, typing and scrolling survive a refresh.
// A link never becomes another link in place: Enter must do what the viewer last read.
function patch(old, fresh) {
  if (!(old instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const kind = (node) => `${node.nodeName} ${node.id ?? ""} ${node.getAttribute?.("href")}`;
  const spare = Map.groupBy(old.childNodes, kind);
  const wanted = [...fresh.childNodes].map((node) => {
    const kept = spare.get(kind(node))?.shift();
    if (kept) patch(kept, node);
    return kept ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  wanted.forEach((node, place) => {
    if (old.childNodes[place] !== node) old.insertBefore(node, old.childNodes[place] ?? null);
  });
}

// Says why the page is old, and since when. With no cause, it takes that back.
function warn(cause, { mild = false, offer = "" } = {}) {
  const since = readAt.toLocaleTimeString(undefined, { hourCycle: "h23" });
  const warning = cause ? `${cause}. What you see is from ${since}. ` : "";
  if (stale.textContent === warning + offer) return;
  stale.classList.toggle("mild", mild);
  stale.textContent = warning;
  if (offer) {
    const button = Object.assign(document.createElement("button"), { textContent: offer, onclick: reopen });
    stale.append(button);
  }
}

function warnOfLogin() {
  warn("You are no longer signed in", { offer: "Sign in again" });
}

// Unlike a reload, this never sends a form again.
function reopen() {
  location.replace(location.pathname + location.search);
}

// A redirect is never followed: it leads to someone else's login page.
function fetchPage() {
  return fetch(location.href, { redirect: "manual", signal: AbortSignal.timeout(30000) });
}

function isSelected() {
  const selection = getSelection();
  return !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(main);
}

async function refresh() {
  let response, page;
  try {
    response = await fetchPage();
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    return warn("The dashboard does not answer");
  }
  const fresh = page.querySelector('main[data-refresh="yes"]');
  if (response.ok && fresh) return show(fresh, page.title);
  // A page that is not ours is the login of the site that we are in.
  if (response.ok || response.type === "opaqueredirect" || [401, 403].includes(response.status)) {
    return warnOfLogin();
  }
  warn(page.querySelector("#problem h1")?.textContent ?? "The dashboard does not answer");
}

function show(fresh, title) {
  // Text that is selected is about to be copied.
  if (isSelected()) return warn("The page stands still while text is selected", { mild: true });
  const focused = document.activeElement;
  localise(fresh);
  patch(main, fresh);
  if (document.activeElement !== focused) focused.focus({ preventScroll: true });
  document.title = title;
  readAt = new Date();
  warn("");
}

// Waits for the next turn. A tab that comes back into view does not wait.
function nextTurn() {
  return new Promise((resolve) => {
    setTimeout(resolve, REFRESH_MS);
    document.onvisibilitychange = resolve;
  });
}

async function keepFresh() {
  for (;;) {
    await nextTurn();
    if (!live.checked) warn("Refresh is off", { mild: true });
    else if (!document.hidden) await refresh();
  }
}

// The page that was wanted may be of any kind, so it is opened anew and not patched in.
async function recover() {
  for (;;) {
    await nextTurn();
    const response = await fetchPage().catch(() => null);
    if (response && response.status < 500) return reopen();
  }
}

function rememberPlace(event) {
  if (!event.target.closest("a[data-action]")) return;
  sessionStorage.setItem(PLACE, JSON.stringify({ path: location.pathname, top: scrollY }));
}

// The place is for the page that a confirmation leads back to, whether it was confirmed or not.
function returnToPlace() {
  const place = JSON.parse(sessionStorage.getItem(PLACE));
  sessionStorage.removeItem(PLACE);
  if (place?.path === location.pathname) scrollTo(0, place.top);
}

// What an action did is said once, and not again after a reload.
function showAnswerOnce(answer) {
  const address = new URL(location);
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
  setTimeout(() => answer.remove(), ANSWER_MS);
}

localise(main);
if (live) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  document.getElementById("zone").textContent = `Times in ${zone.replaceAll("_", " ")}`;
}
if (main.dataset.refresh === "yes") {
  live.parentElement.hidden = false;
  keepFresh();
  main.addEventListener("click", rememberPlace);
  returnToPlace();
} else if (main.dataset.refresh === "recover") {
  recover();
}
if (document.getElementById("done")) showAnswerOnce(document.getElementById("done"));
// Our forms may not lead to another site, so a redirect to a login there would pass unnoticed.
document.addEventListener("securitypolicyviolation", (event) => {
  if (event.effectiveDirective === "form-action") warnOfLogin();
});
