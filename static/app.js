// Adds what HTML and htmx cannot do alone: the theme switch, Copy buttons, and connection handling for live pages.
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

// A form that deletes cannot be submitted until the name that it asks for is typed. The server checks it too.
on("input", ({ target }) => {
  if (target.dataset.expect === undefined) return;
  target.setCustomValidity(target.value.trim() === target.dataset.expect ? "" : `Type ${target.dataset.expect}`);
});

on("htmx:sendError", ({ detail }) => {
  const notice = Object.assign(document.createElement("p"), { className: "notice bad", role: "alert" });
  notice.textContent = "The server did not respond. Reload the page to see whether your request succeeded.";
  detail.target.replaceChildren(notice);
});

// A live page that has lost its event stream shows how old its data is.
let lostAt = null;
function showConnection() {
  const notice = document.querySelector("[data-disconnected]");
  if (!notice) return;
  const seconds = lostAt === null ? 0 : Math.round((Date.now() - lostAt) / 1000);
  notice.hidden = seconds < 1;
  notice.querySelector("span").textContent = seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
}
setInterval(showConnection, 500);
// Only Rowferry's own 503 page reloads itself. A proxy's does not, and is recognised by its lack of this header.
const isOutage = (answer) => answer?.status === 503 && answer.headers.has("content-security-policy");
on("htmx:sseError", async ({ detail }) => {
  lostAt ??= Date.now();
  // If the server refused the stream, the session may have ended or the database may be down.
  if (detail.source.readyState !== EventSource.CLOSED) return;
  const answer = await fetch(location.href, { method: "HEAD", redirect: "manual" }).catch(() => null);
  if (answer?.type === "opaqueredirect" || isOutage(answer)) location.reload();
});

// A link that is replaced between press and release gets no click, so updates to a pressed part wait for the release.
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

// A browser opens at most six connections to a host, and each live tab uses one, so a hidden tab closes its stream.
let stream = null;
let suspended = false;
function followVisibility() {
  if (document.hidden && stream?.readyState === EventSource.OPEN) {
    stream.close();
    suspended = true;
  } else if (!document.hidden && suspended) {
    suspended = false;
    // This event makes the htmx SSE extension connect the element again.
    document.querySelectorAll("[sse-connect], [sse-swap]").forEach((part) => htmx.trigger(part, "htmx:afterProcessNode"));
  }
}
on("visibilitychange", followVisibility);
on("htmx:sseOpen", ({ detail }) => {
  stream = detail.source;
  lostAt = null;
  followVisibility();
});

// The server sends a `data-follow` link to redirect a live page, for example from a plan to its run once that starts.
on("htmx:load", ({ target }) => target.matches("a[data-follow]") && location.replace(target.href));

// The page that reports a database outage reloads as soon as the database is back.
on("DOMContentLoaded", async () => {
  while (document.querySelector("[data-reload]")) {
    await new Promise((resume) => setTimeout(resume, 2000));
    const answer = await fetch(location.href, { method: "HEAD" }).catch(() => null);
    if (answer && answer.status !== 503) return location.reload();
  }
});
