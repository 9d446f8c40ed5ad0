// The home page's search. The address holds the query, so that it can be shared and come back to.

import { element, link } from "./dom.js";
import { counted } from "./figures.js";
import { groupFits, relevance, runFits, squashed } from "./matching.js";
import "./page.js";
import { hexIn, read, runsStartingWith } from "./published.js";
import { operationResult } from "./results.js";

const FIELDS = ["q", "gpu", "dtype", "evidence", "source"];
const PAGE = 10;
const PAUSE_MS = 60; // So that typing a word does not fetch the results for each of its letters.

const form = document.querySelector("form.search");
const [status, results, overview] = ["status", "results", "overview"].map((id) => document.getElementById(id));
let turn = 0;
let timer;

function takeFromAddress() {
  const given = new URLSearchParams(location.search);
  for (const name of FIELDS) {
    const [field, value] = [form.elements[name], given.get(name) ?? ""];
    // An address may say `h100` or `bfloat16`, as the command may.
    if (field.options && ![...field.options].some((option) => option.value === value)) field.add(new Option(value, value));
    field.value = value;
  }
}

async function update() {
  const own = ++turn;
  const query = Object.fromEntries(FIELDS.map((name) => [name, form.elements[name].value.trim()]));
  const asked = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  if (asked !== location.search.slice(1)) history.replaceState(null, "", asked ? `?${asked}` : location.pathname);
  const failed = (error) => [`The search could not be loaded: ${error.message}. Try again.`, []];
  const [message, nodes] = asked ? await answer(query).catch(failed) : ["", []];
  if (own !== turn) return;
  status.replaceChildren(message);
  results.replaceChildren(...nodes);
  results.hidden = !asked;
  overview.hidden = Boolean(asked);
}

async function answer(query) {
  const { facets, operations } = await read("search/operations.json");
  const hex = hexIn(query.q);
  const runs = hex ? await runsStartingWith(hex) : [];
  if (runs.length) return [`${counted(runs.length, "run")} with that digest.`, runs.map((run) => element("p", {}, link(`runs/${run}.html`, `sha256:${run}`)))];

  const words = query.q.split(/\s+/).filter(Boolean).map(squashed);
  const fits = facets.map(({ machine, dtypes, ranked }) => groupFits(query, machine, dtypes) && ranked.some((run) => runFits(query, ...run)));
  const named = operations
    .map((operation) => {
      operation.terms ??= [operation.name, operation.title, ...operation.otherTerms].map(squashed);
      const matches = operation.groups.reduce((sum, [facet, count]) => sum + fits[facet] * count, 0);
      return { ...operation, matches, score: hex && operation.hex.startsWith(hex) ? 0 : relevance(words, operation.terms) };
    })
    .filter(({ score }) => score >= 0)
    .sort((a, b) => a.score - b.score);
  const found = named.filter(({ matches }) => matches);
  if (found.length) {
    const groups = counted(found.reduce((sum, { matches }) => sum + matches, 0), "group");
    return [`${groups} of ${counted(found.length, "operation")}. Each row is the leader of a group of its own.`, pageOf(found, query)];
  }
  if (!named.length) return [`No operation is called ${query.q}.`, [element("p", {}, link("operations.html", "Browse all operations"))]];
  if (!words.length) return ["No ranked run fits these filters.", []];
  const others = named.slice(0, PAGE).map(({ hex, title }) => element("li", {}, link(`operations/${hex}.html`, title)));
  return ["No ranked run fits exactly. These operations have those words:", [element("ul", {}, others)]];
}

function pageOf(found, query) {
  const articles = found.slice(0, PAGE).map((operation) => operationResult(operation, query));
  if (found.length <= PAGE) return articles;
  const more = element("button", {}, `Show more (${counted(found.length - PAGE, "operation")} left)`);
  more.addEventListener("click", () => {
    const next = pageOf(found.slice(PAGE), query);
    more.replaceWith(...next);
    next[0].querySelector("a").focus();
  });
  return [...articles, more];
}

form.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(update, PAUSE_MS);
});
form.addEventListener("submit", (event) => event.preventDefault());
// Not sooner: on going back, a browser puts its own memory of the form in after scripts have run.
addEventListener("pageshow", () => {
  if (location.search) takeFromAddress();
  update();
});
status.replaceChildren();
