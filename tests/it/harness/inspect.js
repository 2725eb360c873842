// The body of a function that lists what is wrong with the page as it is shown now. axe has been loaded.

// A live page stands still meanwhile: axe cannot judge an element that has been swapped out.
const hold = (event) => event.preventDefault();
const held = new Map();
const keep = (event) => held.set(event.target, event.detail.data);
[hold, keep].forEach((listener) => document.addEventListener("htmx:sseBeforeMessage", listener));
const { violations } = await axe.run({ preload: false, resultTypes: ["violations"] });
[hold, keep].forEach((listener) => document.removeEventListener("htmx:sseBeforeMessage", listener));
held.forEach((html, part) => htmx.swap(part, html, { swapStyle: "innerHTML" }));

const faults = violations.flatMap(({ id, nodes }) =>
  nodes.slice(0, 3).map((node) => `${id}: ${node.html.slice(0, 200)} ${node.failureSummary}`),
);
if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
for (const { name } of performance.getEntriesByType("resource")) {
  if (new URL(name).origin !== location.origin) faults.push(`it loaded ${name}`);
}
return faults;
