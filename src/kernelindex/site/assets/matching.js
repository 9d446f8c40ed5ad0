// What a search matches: the rules of analysis/matching.py, search/filters.py and search/operations.py, and of format/names.py.
// tests/site/shared_cases.py and tests/search_cases.py hold both to the same answers.

const EVIDENCE_LEVELS = ["reported", "reproducible", "verified", "replicated"];
const DTYPES = new Map([["float", "fp32"], ["half", "fp16"], ["double", "fp64"], ["long", "int64"]]);
const DTYPE_STEMS = [[/^bfloat(?=\d)/, "bf"], [/^f(?:loat)?(?=\d)/, "fp"], [/^i(?=\d)/, "int"], [/^u(?=\d)/, "uint"]];
const ALTERNATIVES = ["gpu", "project", "language", "source"];
const [BY_NAME, BY_ALIAS, SHORTEST_PART, NOT_IN_NAME] = [4, 100, 3, 4];

// As Python's casefold, for which ß is ss, and a final sigma is a sigma.
const folded = (text) => text.toLowerCase().replace(/[^\0-\x7fı]/gu, (char) => char.toUpperCase().toLowerCase());
const wordsOf = (text) => folded(text).match(/[\p{L}\p{N}]+/gu) ?? [];
export const squashed = (text) => wordsOf(text).join("");

/** -1 unless each word is part of a term. Both are squashed, and the first two terms are the name and the title. */
export function relevance(words, terms) {
  if (!words.every((word) => word && terms.some((term) => term.includes(word)))) return -1;
  const [whole, names] = [words.join(""), terms.slice(0, 2)];
  if (names.includes(whole)) return 0;
  if (names.some((name) => name.startsWith(whole))) return 1;
  return terms.includes(whole) ? 2 : 3;
}

export function isMachine(asked, described) {
  const words = wordsOf(described).slice(0, 32);
  const runs = new Set(words.flatMap((_, start) => words.slice(start).map((_, more) => words.slice(start, start + more + 1).join(""))));
  const parts = wordsOf(asked);
  return runs.has(squashed(asked)) || (parts.length > 0 && parts.every((part) => runs.has(part)));
}

function plainDtype(given) {
  const last = folded(given.trim()).split(".").at(-1).replaceAll("-", "_");
  const name = DTYPE_STEMS.reduce((text, [stem, short]) => text.replace(stem, short), last);
  return (DTYPES.get(name) ?? name).replace(/fn$/, "");
}

export function hasDtype(asked, stated) {
  const wanted = plainDtype(asked);
  return stated.map(plainDtype).some((found) => found === wanted || found.startsWith(`${wanted}_`));
}

export function bestFirst(runs, metric) {
  const sign = metric?.better === "higher" ? -1 : 1;
  return runs.filter((run) => run.rank).sort((a, b) => sign * (a.value - b.value) || (a.digest < b.digest ? -1 : 1));
}

function distance(term, operation) {
  const [value] = term.values;
  if (value && Object.hasOwn(operation.distances, value)) return operation.distances[value];
  const text = squashed(term.text);
  if (!text || (value && text.length < SHORTEST_PART)) return Infinity;
  if (operation.names.some((name) => name.includes(text))) return BY_NAME;
  return operation.aliases.some((alias) => alias.includes(text)) ? BY_ALIAS : Infinity;
}

/** What to sort an operation by, or undefined unless every term describes it. */
export function score(operation, terms, typed, abbreviations) {
  const total = terms.reduce((sum, term) => sum + distance(term, operation), 0);
  if (total === Infinity) return undefined;
  const spelled = terms.map(({ text }) => abbreviations.get(text) ?? squashed(text));
  const likeness = relevance(spelled, [...operation.names, ...operation.aliases]);
  const isItsName = operation.names.slice(0, 2).includes(typed);
  return [isItsName ? 0 : 1, total, operation.unusualness, likeness < 0 ? NOT_IN_NAME : likeness];
}

/** What a query asks of a group and of its run, in the form's fields and in its words. */
export class Filters {
  constructor(query, terms, computations) {
    const valuesOf = (kind) => terms.filter((term) => term.kind === kind).flatMap((term) => term.values);
    // For each kind, lists of values. Each list needs one of its values to be met.
    this.wanted = {};
    for (const kind of ALTERNATIVES) {
      const fromField = query[kind] ? [query[kind]] : [];
      this.wanted[kind] = [valuesOf(kind), fromField].filter((values) => values.length);
    }
    this.wanted.gpu.push(...valuesOf("gpu detail").map((detail) => [detail]));
    this.dtypes = [...valuesOf("dtype"), ...query.dtype.split(",").filter((dtype) => dtype.trim())];
    this.sizes = terms.filter((term) => term.kind === "size");
    this.leastEvidence = EVIDENCE_LEVELS.indexOf(query.evidence || EVIDENCE_LEVELS[0]);
    this.commonNames = new Map(computations.map(({ slug, commonNames }) => [slug, new Map(commonNames)]));
  }

  fitsGroup({ machine, dtypes }) {
    const fitsGpu = this.wanted.gpu.every((gpus) => gpus.some((gpu) => isMachine(gpu, machine)));
    return fitsGpu && this.dtypes.every((dtype) => hasDtype(dtype, dtypes));
  }

  fitsRun([evidence, source, project, language]) {
    if (this.leastEvidence < 0 || EVIDENCE_LEVELS.indexOf(evidence) < this.leastEvidence) return false;
    const isMet = ([kind, stated]) => this.wanted[kind].every((values) => values.map(squashed).includes(squashed(stated)));
    return Object.entries({ source, project, language }).every(isMet);
  }

  /** Whether a row's `sizes` fit. With an operation's, where each is a list, whether any of its rows can. */
  fitsSizes(operation, sizes) {
    const sizesOf = (name) => (Object.hasOwn(sizes, name) ? [sizes[name]].flat() : []);
    return this.sizes.every(({ text, axis, size }) => {
      if (operation.namedSizes.includes(squashed(text))) return true;
      if (!axis) return Object.values(sizes).flat().includes(size);
      const name = squashed(axis);
      const common = this.commonNames.get(operation.computation?.slug)?.get(name);
      const isExact = typeof sizes[name] === "number";
      return sizesOf(name).includes(size) || (!isExact && sizesOf(common).includes(size));
    });
  }
}
