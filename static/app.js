// What HTML and htmx cannot do alone: the theme, copying, and the upkeep of live pages.
"use strict";

const root = document.documentElement;
const on = (name, listener) => document.addEventListener(name, listener);

// This runs before the first paint, so a chosen theme never flashes.
if (localStorage.theme) root.dataset.theme = localStorage.theme;

on("click", async ({ target }) => {
  if (target.closest("[data-toggle-theme]")) {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = localStorage.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  }
  if (target.closest("[data-print]")) print();
  const copy = target.closest("[data-copy]");
  if (copy) {
    const text = copy.parentElement.querySelector("pre");
    // Over plain HTTP there is no clipboard to write to, and the text is left selected.
    getSelection().selectAllChildren(text);
    await navigator.clipboard?.writeText(text.textContent);
    copy.textContent = navigator.clipboard ? "Copied" : "Selected";
    setTimeout(() => (copy.textContent = "Copy"), 1500);
  }
});

// A button that deletes waits for the name that its form asks for. The server checks it too.
on("input", ({ target }) => {
  if (target.dataset.expect === undefined) return;
  target.setCustomValidity(target.value.trim() === target.dataset.expect ? "" : `Type ${target.dataset.expect}`);
});

on("htmx:sendError", ({ detail }) => {
  const notice = Object.assign(document.createElement("p"), { className: "notice bad", role: "alert" });
  notice.textContent = "The server did not answer. Reload the page to see whether this was carried out.";
  detail.target.replaceChildren(notice);
});

// A live page that has lost its stream says how old its numbers are.
let lostAt = null;
function showConnection() {
  const notice = document.querySelector("[data-disconnected]");
  if (!notice) return;
  const seconds = lostAt === null ? 0 : Math.round((Date.now() - lostAt) / 1000);
  notice.hidden = seconds < 1;
  notice.querySelector("span").textContent = seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
}
setInterval(showConnection, 500);
// A proxy answers 503 with a page of its own, which would not come back by itself.
const isOutage = (answer) => answer?.status === 503 && answer.headers.has("content-security-policy");
on("htmx:sseError", async ({ detail }) => {
  lostAt ??= Date.now();
  // A stream that was refused outright may be one whose session has ended, or whose database is down.
  if (detail.source.readyState !== EventSource.CLOSED) return;
  const answer = await fetch(location.href, { method: "HEAD", redirect: "manual" }).catch(() => null);
  if (answer?.type === "opaqueredirect" || isOutage(answer)) location.reload();
});

// A link that is swapped out between the press and the release gets no click, so a pressed part waits.
let pressed = null;
on("pointerdown", ({ target, button }) => (pressed = button === 0 ? { part: target.closest("[sse-swap]") } : null));
on("htmx:sseBeforeMessage", (event) => {
  if (event.target !== pressed?.part) return;
  event.preventDefault();
  pressed.html = event.detail.data;
});
function release() {
  const { part, html } = pressed ?? {};
  pressed = null;
  if (html !== undefined) htmx.swap(part, html, { swapStyle: "innerHTML" });
}
on("pointerup", () => setTimeout(release));
on("pointercancel", release);

// A browser opens six connections to a host, and each live tab would keep one. So a hidden tab gives its own up.
let stream = null;
let suspended = false;
function followVisibility() {
  if (document.hidden && stream?.readyState === EventSource.OPEN) {
    stream.close();
    suspended = true;
  } else if (!document.hidden && suspended) {
    suspended = false;
    // This is the event on which the extension connects an element.
    document.querySelectorAll("[sse-connect], [sse-swap]").forEach((part) => htmx.trigger(part, "htmx:afterProcessNode"));
  }
}
on("visibilitychange", followVisibility);
on("htmx:sseOpen", ({ detail }) => {
  stream = detail.source;
  lostAt = null;
  followVisibility();
});

// A page that has been overtaken, as a plan is by its run, gives way to the link that it is sent.
on("htmx:load", ({ target }) => target.matches("a[data-follow]") && location.replace(target.href));

// The page that says a database is down gives way as soon as it is back.
on("DOMContentLoaded", async () => {
  while (document.querySelector("[data-reload]")) {
    await new Promise((resume) => setTimeout(resume, 2000));
    const answer = await fetch(location.href, { method: "HEAD" }).catch(() => null);
    if (answer && answer.status !== 503) return location.reload();
  }
});
