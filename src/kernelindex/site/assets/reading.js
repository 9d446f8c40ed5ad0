// Reads a query's words as terms: the rules of analysis/search/words.py, with its rewrites and phrases as published data.

import { squashed } from "./matching.js";

const SIZE = /^(?:([a-z][a-z0-9_-]*)=)?(-?[0-9]{1,15})(k?)$/;
const PROJECT = "project:";
const LONGEST_PHRASE = 5;
const SMALLEST_MAIN_SIZE = 128;

const nameWord = (text) => ({ text, kind: "word", meaning: `name has ${text}`, values: [] });

function sizeTerm(axis, size, text) {
  const meaning = axis ? `size ${axis}=${size}` : `any size ${size}`;
  return { text, kind: "size", meaning, values: [], axis, size };
}

export function readWords(typed, index) {
  let text = ` ${typed.toLowerCase()} `;
  for (const [pattern, replacement] of index.rewrites) text = text.replace(new RegExp(pattern, "g"), replacement);
  const phrases = new Map(index.phrases.map(([phrase, kind, meaning, values]) => [phrase, { kind, meaning, values }]));
  const left = text.split(" ").filter(squashed);
  const terms = [];
  while (left.length) {
    const [length, term] = firstTerm(left, phrases);
    if (term.kind !== "filler") terms.push(term);
    left.splice(0, length);
  }
  if (!terms.length) return typed.split(/\s+/).filter(Boolean).map(nameWord);
  return withMainAxis(terms, index.computations);
}

/** How many words the first term has, and the term. */
function firstTerm(words, phrases) {
  if (words[0].startsWith(PROJECT)) {
    const name = words[0].slice(PROJECT.length);
    return [1, { text: name, kind: "project", meaning: `project ${name}`, values: [name] }];
  }
  for (let length = Math.min(words.length, LONGEST_PHRASE); length > 0; length--) {
    const text = words.slice(0, length).join(" ");
    const known = !text.includes("=") && phrases.get(squashed(text));
    if (known) return [length, { ...known, text }];
  }
  const size = SIZE.exec(words[0]);
  if (!size) return [1, nameWord(words[0])];
  const [text, axis, number, thousands] = size;
  return [1, sizeTerm(axis, Number(number) * (thousands ? 1024 : 1), text)];
}

function withMainAxis(terms, computations) {
  const asked = terms.filter((term) => term.kind === "computation");
  const sizes = terms.filter((term) => term.kind === "size");
  if (asked.length !== 1 || sizes.length !== 1) return terms;
  const [bare] = sizes;
  const { mainAxis } = computations.find(({ slug }) => slug === asked[0].values[0]);
  if (bare.axis || !mainAxis || bare.size < SMALLEST_MAIN_SIZE) return terms;
  return terms.map((term) => (term === bare ? sizeTerm(mainAxis, bare.size, bare.text) : term));
}

export function readingSentence(terms) {
  if (terms.every((term) => term.kind === "word")) return "";
  return `Read as: ${terms.map((term) => term.meaning).join(" · ")}`;
}
