// The tables of a search. Their words were worked out by the build.

import { element, link } from "./dom.js";
import { counted } from "./figures.js";
import { groupPage, runPage } from "./published.js";

const FIRST_ROWS = 4;
const COLUMNS = { what: "Workload", where: "GPU", who: "Leader", "n value": "Value", "n gain": "vs baseline", trust: "Lead and evidence" };

const small = (text, kind = "") => text && element("small", { class: kind }, text);
const rankingOf = (row, text) => link(groupPage(`sha256:${row.operation}`, row.key), text);
const kernelCell = (row) => [link(runPage(row.run), row.label), small(row.maker), small(row.latest, "warn")];
const valueCell = (row) => [row.value, small(row.share.includes("%") ? `${row.share} of limit` : row.share)];

export function button(text, action, attributes = {}) {
  const node = element("button", { type: "button", ...attributes }, text);
  node.addEventListener("click", action);
  return node;
}

/** One operation's article, and a promise that its rows are drawn. `opened` holds the operations that show all rows. */
export function operationResult(operation, opened, onOpen) {
  const about = [counted(operation.count, "group"), operation.about].filter(Boolean).join(" · ");
  const heading = element("h2", {}, link(`operations/${operation.hex}.html`, operation.title), " ", small(about));
  const article = element("article");

  async function draw() {
    article.setAttribute("aria-busy", true);
    article.replaceChildren(heading, element("p", { class: "quiet" }, "Loading…"));
    try {
      const rows = await operation.rows();
      article.replaceChildren(heading, ...leaders(rows, opened.has(operation.hex), () => onOpen(operation.hex)));
    } catch (error) {
      const message = `Its leaders could not be loaded: ${error.message}. `;
      article.replaceChildren(heading, element("p", { class: "bad" }, message, button("Try again", draw)));
    }
    article.removeAttribute("aria-busy");
  }
  return { article, drawn: draw() };
}

function leaders(rows, isOpen, onOpen) {
  const shown = isOpen ? rows : rows.slice(0, FIRST_ROWS);
  const body = element("tbody", {}, shown.map(leaderRow));
  const head = Object.entries(COLUMNS).map(([kind, name]) => element("th", { class: kind }, name));
  const table = element("table", { class: "leaders" }, element("thead", {}, element("tr", {}, head)), body);
  if (shown.length === rows.length) return [table];
  const showAll = () => {
    body.append(...rows.slice(FIRST_ROWS).map(leaderRow));
    more.remove();
    body.rows[FIRST_ROWS].querySelector("a").focus();
    onOpen();
  };
  const more = button(`Show all ${rows.length} groups`, showAll, { class: "copy" });
  return [table, element("p", {}, more)];
}

function leaderRow(row) {
  const cells = [[rankingOf(row, row.workload), small(row.detail)], row.gpu, kernelCell(row), valueCell(row), row.gain, [row.lead, small(row.trust)]];
  return element("tr", {}, Object.keys(COLUMNS).map((kind, number) => element("td", { class: kind }, cells[number])));
}

/** One computation across sources: a column for each thing that differs, and no rank. */
export function sideBySideResult({ title, caution, differs, rows }) {
  const shared = Object.entries(rows[0].conditions).filter(([name, text]) => text && !differs.includes(name));
  const head = [...differs, "Kernel", "Value", "Evidence"].map((name) => element("th", { class: name === "Value" ? "n" : "" }, name));
  const conditionCell = (row, name) => element("td", {}, name === "Source" ? rankingOf(row, row.conditions[name]) : row.conditions[name]);
  const body = rows.map((row) => {
    const conditions = differs.map((name) => conditionCell(row, name));
    const figure = element("td", { class: "n value" }, valueCell(row));
    return element("tr", {}, conditions, element("td", { class: "who" }, kernelCell(row)), figure, element("td", {}, small(row.trust)));
  });
  const table = element("table", {}, element("thead", {}, element("tr", {}, head)), element("tbody", {}, body));
  return element(
    "article",
    { class: "across" },
    element("h2", {}, title, " ", small(shared.map(([, text]) => text).join(" · "))),
    element("p", { class: "warn" }, `${caution} They differ in: ${differs.join(", ")}.`),
    element("div", { class: "scrolls", tabindex: 0, role: "region", "aria-label": title }, table),
  );
}
