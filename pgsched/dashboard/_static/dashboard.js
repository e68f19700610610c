// Every page works without this script. It adds the viewer's time zone, and refreshing.
"use strict";

const REFRESH_MS = 3000;
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
const relative = new Intl.RelativeTimeFormat("en");
const main = document.querySelector("main");
const live = document.querySelector("#live input");
const stale = document.getElementById("stale");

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

async function refresh() {
  let cause = "The dashboard does not answer";
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
    if (response.status === 401) return location.reload();
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.ok || document.getElementById("problem")) {
      const [fresh, focused] = [page.querySelector("main"), document.activeElement];
      localise(fresh);
      // Text that is selected is about to be copied.
      if (getSelection().isCollapsed) patch(main, fresh);
      if (document.activeElement !== focused) focused.focus({ preventScroll: true });
      document.title = page.title;
      stale.textContent = "";
      return;
    }
    cause = page.querySelector("#problem h1")?.textContent ?? cause;
  } catch {
    // The banner says so, and the next turn tries again.
  }
  const warning = `${cause}. What you see may be out of date.`;
  if (stale.textContent !== warning) stale.textContent = warning;
}

async function keepFresh() {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    if (live.checked && !document.hidden) await refresh();
  }
}

localise(main);
if (live) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  document.getElementById("zone").textContent = `Times in ${zone.replaceAll("_", " ")}`;
  if (main.dataset.refresh === "yes") {
    live.parentElement.hidden = false;
    keepFresh();
  }
}
