// What a browser adds to a page that reads without it: today's date, its own address, buttons that copy,
// and the way to an anchor on a later page.

import { element, ROOT } from "./dom.js";

const MIN_RUNS = 2;
const MAX_RUNS = 8;

const now = new Date();
const today = [now.getFullYear(), now.getMonth() + 1, now.getDate()].map((part) => `${part}`.padStart(2, "0")).join("-");
for (const blank of document.querySelectorAll("[data-today]")) blank.textContent = today;
for (const blank of document.querySelectorAll("[data-address]")) blank.textContent = new URL(blank.textContent, ROOT);

for (const source of document.querySelectorAll("[data-copy]")) {
  const label = `Copy ${source.dataset.copy}`;
  const button = element("button", { type: "button", class: "copy", "aria-live": "polite" }, label);
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(source); // Over plain HTTP, a page has no clipboard.
      button.textContent = "Selected: now copy it";
    }
    setTimeout(() => (button.textContent = label), 2500);
  });
  source.after(button);
}

for (const form of document.querySelectorAll("[data-choose]")) {
  const count = () => {
    const ticked = form.querySelectorAll("input:checked").length;
    const button = form.querySelector(".chosen button");
    button.disabled = ticked < MIN_RUNS || ticked > MAX_RUNS;
    form.querySelector(".chosen span").textContent = `${ticked} ticked.${button.disabled ? ` Tick ${MIN_RUNS} to ${MAX_RUNS}.` : ""}`;
  };
  form.addEventListener("change", count);
  addEventListener("pageshow", count);
}

// A long page continues on others. A link names the first page, wherever its anchor now is.
async function followAnchor() {
  const anchor = decodeURIComponent(location.hash.slice(1));
  const pager = document.querySelector("[data-anchors]");
  const target = document.getElementById(anchor);
  if (!pager || !anchor || (target && !target.matches("a"))) return;
  const pageOf = await (await fetch(pager.dataset.anchors)).json();
  if (Object.hasOwn(pageOf, anchor)) location.replace(pageOf[anchor] + location.hash);
}

addEventListener("hashchange", followAnchor);
await followAnchor();
