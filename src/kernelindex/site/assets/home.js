// The home page's search. The address holds the query, so that it can be shared. The history holds the reader's place.

import { element, link } from "./dom.js";
import { counted } from "./figures.js";
import "./page.js";
import { hexIn, runsStartingWith } from "./published.js";
import { button, operationResult, sideBySideResult } from "./results.js";
import { search } from "./searching.js";

const FIELDS = ["q", "gpu", "dtype", "evidence", "source"];
const PAGE = 10;
const PAUSE_MS = 60; // So that typing a word does not fetch the results for each of its letters.

const form = document.querySelector("form.search");
const [status, results, overview] = ["status", "results", "overview"].map((id) => document.getElementById(id));
let turn = 0;
let timer;

/** How many operations are shown, which of them show all their rows, and how far the page is scrolled. */
const place = () => ({ shown: PAGE, opened: [], scroll: 0, ...history.state });
const remember = (changes) => history.replaceState({ ...place(), ...changes }, "");

function takeFromAddress() {
  const given = new URLSearchParams(location.search);
  for (const name of FIELDS) {
    const [field, value] = [form.elements[name], given.get(name) ?? ""];
    // An address may say `h100` or `bfloat16`, as the command may.
    if (field.options && ![...field.options].some((option) => option.value === value)) field.add(new Option(value, value));
    field.value = value;
  }
}

function queryInForm() {
  const query = Object.fromEntries(FIELDS.map((name) => [name, form.elements[name].value.trim()]));
  const asked = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return { query, asked };
}

async function update() {
  const own = ++turn;
  const { query, asked } = queryInForm();
  results.hidden = !asked;
  overview.hidden = Boolean(asked);
  results.setAttribute("aria-busy", true);
  status.replaceChildren(asked ? "Searching…" : "");
  const { message = "", nodes = [], drawn } = asked ? await answer(query).catch(failure) : {};
  if (own !== turn) return;
  status.replaceChildren(message);
  results.replaceChildren(...nodes);
  await drawn;
  if (own === turn) results.removeAttribute("aria-busy");
}

function failure(error) {
  return { message: `The search could not be loaded: ${error.message}.`, nodes: [button("Try again", update)] };
}

async function answer(query) {
  const hex = hexIn(query.q);
  const runs = hex ? await runsStartingWith(hex) : [];
  if (runs.length) {
    const nodes = runs.map((run) => element("p", {}, link(`runs/${run}.html`, `sha256:${run}`)));
    return { message: `${counted(runs.length, "run")} with that digest.`, nodes };
  }
  const { reading, subject, named, found, groupCount, notes, table } = await search(query);
  const said = [reading, ...notes].filter(Boolean).map((text) => element("p", { class: "reading" }, text));
  if (!found.length) {
    const { message, nodes } = nothingFound(subject, named);
    return { message, nodes: [...said, ...nodes] };
  }
  const { nodes, drawn } = pageOf(found.filter((operation) => !table?.operations.includes(operation)), 0, place().shown);
  const message = `${counted(groupCount, "group")} of ${counted(found.length, "operation")}. Each row is the leader of a group of its own.`;
  return { message, nodes: [...said, ...(table ? [sideBySideResult(table)] : []), ...nodes], drawn };
}

function nothingFound(subject, named) {
  if (!subject) return { message: "No ranked run fits these filters.", nodes: [] };
  if (!named.length) {
    return { message: `No operation is called ${subject}.`, nodes: [element("p", {}, link("operations.html", "Browse all operations"))] };
  }
  const others = named.slice(0, PAGE).map(({ hex, title }) => element("li", {}, link(`operations/${hex}.html`, title)));
  return { message: "No ranked run fits exactly. These operations have those words:", nodes: [element("ul", {}, others)] };
}

/** The operations from `start` to `end`, with a button for the next ones. */
function pageOf(found, start, end) {
  const opened = new Set(place().opened);
  const onOpen = (hex) => remember({ opened: [...place().opened, hex] });
  const shown = found.slice(start, end).map((operation) => operationResult(operation, opened, onOpen));
  const nodes = shown.map(({ article }) => article);
  if (end < found.length) {
    const more = button(`Show more (${counted(found.length - end, "operation")} left)`, async () => {
      const next = pageOf(found, end, end + PAGE);
      more.replaceWith(...next.nodes);
      remember({ shown: end + PAGE });
      await next.drawn;
      next.nodes[0].querySelector("a").focus();
    });
    nodes.push(more);
  }
  return { nodes, drawn: Promise.all(shown.map(({ drawn }) => drawn)) };
}

function onInput() {
  const { asked } = queryInForm();
  history.replaceState(null, "", asked ? `?${asked}` : location.pathname);
  update();
}

form.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(onInput, PAUSE_MS);
});
form.addEventListener("submit", (event) => event.preventDefault());
// A browser cannot find the place again by itself: the results are not there yet when it tries.
results.addEventListener("click", () => remember({ scroll: scrollY }));
// Not sooner: on going back, a browser puts its own memory of the form in after scripts have run.
addEventListener("pageshow", async (event) => {
  if (event.persisted) return; // The browser has kept the whole page.
  if (location.search) takeFromAddress();
  await update();
  if (place().scroll) scrollTo(0, place().scroll);
});
status.replaceChildren();
