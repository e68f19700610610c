"""Firefox, driven through Marionette, its own remote protocol. It reaches only this machine."""

import json
import socket

from support.processes import require_program
from support.waiting import wait_for

_PREFERENCES = {
    "marionette.port": 0,  # it then writes the port that it took into its profile
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
}


class MarionetteError(Exception):
    pass


class Firefox:
    def __init__(self, spawn, profile):
        profile.mkdir()
        lines = (f"user_pref({json.dumps(n)}, {json.dumps(v)});" for n, v in _PREFERENCES.items())
        (profile / "user.js").write_text("\n".join(lines))
        options = "--headless", "--marionette", "--no-remote", "--profile", profile, "about:blank"
        spawn(require_program("firefox-esr"), *options, env={"HOME": profile})
        noted = profile / "MarionetteActivePort"
        port = wait_for(lambda: noted.exists() and noted.read_text().strip(), 120)
        self._socket = socket.create_connection(("127.0.0.1", int(port)), timeout=120)
        self._stream = self._socket.makefile("rb")
        self._receive()  # its greeting
        self._send("NewSession", acceptInsecureCerts=True, timeouts={"implicit": 45_000})

    def close(self):
        self._stream.close()
        self._socket.close()

    def open(self, address):
        self._send("Navigate", url=address)

    def click(self, xpath):
        self._send("ElementClick", id=self._find(xpath))

    def type(self, xpath, text):
        self._send("ElementSendKeys", id=self._find(xpath), text=text)

    def evaluate(self, expression):
        return self._send("ExecuteScript", script=f"return {expression}", args=[])["value"]

    def wait_for_text(self, id, text):
        self._find(f'//*[@id="{id}"][contains(., "{text}")]')

    def _find(self, xpath):
        (id,) = self._send("FindElement", using="xpath", value=xpath)["value"].values()
        return id

    def _send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._socket.sendall(b"%d:%s" % (len(message), message))
        _, _, error, result = self._receive()
        if error:
            raise MarionetteError(error["message"])
        return result

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1).strip(b":"), b""))
        return json.loads(self._stream.read(int(length)))
