// Reading the published files.

import { ROOT } from "./dom.js";

const requests = new Map();

export function read(path) {
  if (!requests.has(path)) {
    const request = fetch(new URL(path, ROOT)).then((response) => {
      if (!response.ok) throw new Error(`the server answers ${response.status} for ${path}`);
      return response.json();
    });
    request.catch(() => requests.delete(path));
    requests.set(path, request);
  }
  return requests.get(path);
}

export const hexOf = (digest) => digest.slice("sha256:".length);
export const runPage = (digest) => `runs/${hexOf(digest)}.html`;
export const groupPage = (operation, key) => `operations/${hexOf(operation)}.html#g${hexOf(key).slice(0, 12)}`;

/** The digits of a digest or its start, as typed or as pasted in a run's address. */
export function hexIn(text) {
  const match = /^(?:sha256:)?([0-9a-f]{8,64})…?$|\/([0-9a-f]{64})\b/.exec(text.trim().toLowerCase());
  return match && (match[1] ?? match[2]);
}

export async function runsStartingWith(hex) {
  return (await read(`search/runs-${hex[0]}.json`)).filter((run) => run.startsWith(hex));
}
