// Answers a query as analysis/search/answer.py does, from the files of site/search.py.

import { counted } from "./figures.js";
import { Filters, score, squashed } from "./matching.js";
import { hexIn, read } from "./published.js";
import { readingSentence, readWords } from "./reading.js";

const OPERATION_KINDS = ["computation", "pass", "fused", "model", "word"];

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const byLists = (a, b) => a.map((item, place) => item - b[place]).find(Boolean) ?? 0;

/** `query` has the form's fields. Each operation that is found has a `count` of groups, and `rows()` to load them. */
export async function search(query) {
  const index = await read("search/operations.json");
  const terms = readWords(query.q, index);
  const filters = new Filters(query, terms, index.computations);
  const ownTerms = terms.filter((term) => OPERATION_KINDS.includes(term.kind));
  const named = described(index, query.q, ownTerms);
  const found = await matching(named, index.facets, filters);

  const notes = [];
  const lackingDtype = named.filter((operation) => operation.lacksDtype).length;
  if (lackingDtype && filters.dtypes.length) notes.push(`Left out: ${counted(lackingDtype, "operation")} with no stated dtype.`);
  const { table, note } = await sideBySide(found, terms, index);
  if (note) notes.push(note);
  const subject = ownTerms.map((term) => term.text).join(" ");
  const groupCount = sum(found.map(({ count }) => count));
  return { reading: readingSentence(terms), subject, named, found, groupCount, notes, table };
}

function described(index, words, terms) {
  const hex = hexIn(words);
  const byDigest = hex ? index.operations.filter((operation) => operation.hex.startsWith(hex)) : [];
  if (byDigest.length) return byDigest;
  const [typed, abbreviations] = [squashed(words), new Map(index.abbreviations)];
  const scored = index.operations.map((operation) => [operation, score(operation, terms, typed, abbreviations)]);
  return scored
    .filter(([, order]) => order)
    .sort((a, b) => byLists(a[1], b[1]))
    .map(([operation]) => operation);
}

async function matching(operations, facets, filters) {
  const fits = facets.map((facet) => filters.fitsGroup(facet) && facet.ranked.some((traits) => filters.fitsRun(traits)));
  const candidates = [];
  for (const operation of operations) {
    const count = sum(operation.groups.filter(([facet]) => fits[facet]).map(([, groups]) => groups));
    if (count && filters.fitsSizes(operation, operation.sizes)) {
      candidates.push({ ...operation, count, rows: () => matchingRows(operation, filters) });
    }
  }
  if (!filters.sizes.length) return candidates;
  // A facet has no sizes, so only the rows can be counted.
  const recounted = await Promise.all(candidates.map(async (one) => ({ ...one, count: (await one.rows()).length })));
  return recounted.filter(({ count }) => count);
}

async function matchingRows(operation, filters) {
  const rows = [];
  for (const row of await read(`search/${operation.hex}.json`)) {
    const leader = row.leaders.find(({ traits }) => filters.fitsRun(traits));
    if (leader && filters.fitsGroup(row) && filters.fitsSizes(operation, row.sizes)) {
      rows.push({ ...row, ...leader, operation: operation.hex });
    }
  }
  return rows;
}

async function sideBySide(found, terms, index) {
  const asked = terms.filter((term) => term.kind === "computation");
  const sizes = terms.filter((term) => term.axis).map(({ axis, size }) => `${axis}=${size}`);
  if (asked.length !== 1 || !sizes.length) return {};
  const { slug, title, axes } = index.computations.find((one) => one.slug === asked[0].values[0]);
  const plain = found.filter(({ computation }) => computation?.slug === slug && !computation.fused);
  const operations = plain.filter(({ computation }) => computation.pass === plain[0].computation.pass);
  const rows = (await Promise.all(operations.map((operation) => operation.rows()))).flat();
  const sources = new Set(rows.map((row) => row.conditions.Source)).size;
  if (sources < 2 || !axes.length) return {};
  if (rows.length > index.maxSideBySide) {
    return { note: `For one table across its ${sources} sources, give more of these sizes: ${axes.join(", ")}.` };
  }
  rows.sort((a, b) => byLists(a.sizeOrder, b.sizeOrder));
  const differs = Object.keys(rows[0].conditions).filter((name) => new Set(rows.map((row) => row.conditions[name])).size > 1);
  const heading = `${title} at ${sizes.join(" ")}, across ${sources} sources`;
  return { table: { title: heading, caution: index.indicative, differs, rows, operations } };
}
