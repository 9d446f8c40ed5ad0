// The 404 page is served at any depth. This finds the top of the site, and then what the address may have meant.

const MAX_SUGGESTIONS = 8;

async function readJson(url) {
  const response = await fetch(url);
  return response.ok ? response.json() : Promise.reject(new Error(response.statusText));
}

async function findSite() {
  let folder = new URL(location.origin + location.pathname.replace(/\/((runs|operations|badges|code)\/)?[^/]*$/, "/"));
  for (;;) {
    const search = await readJson(new URL("search/operations.json", folder)).catch(() => null);
    if (search?.operations) return { root: folder, operations: search.operations };
    if (folder.pathname === "/") return null;
    folder = new URL("..", folder);
  }
}

/** Whether a digest starts with the typed digits, allowing for `mistakes` that are wrong, missing or extra. */
function startsWith(hex, typed, mistakes) {
  const at = [...typed].findIndex((digit, place) => digit !== hex[place]);
  if (at < 0 || !mistakes) return at < 0;
  const rests = [[at + 1, at + 1], [at + 1, at], [at, at + 1]];
  return rests.some(([inHex, inTyped]) => startsWith(hex.slice(inHex), typed.slice(inTyped), mistakes - 1));
}

async function suggestions({ root, operations }, typed, mistakes) {
  // A mistake may be in the first digit, which names the file.
  const digits = [..."0123456789abcdef"].filter((digit) => mistakes || digit === typed[0]);
  const runs = await Promise.all(digits.map((digit) => readJson(new URL(`search/runs-${digit}.json`, root))));
  const fits = (hex) => startsWith(hex, typed, mistakes);
  return [
    ...runs.flat().filter(fits).map((run) => [`runs/${run}.html`, `run ${run}`]),
    ...operations.filter((one) => fits(one.hex)).map((one) => [`operations/${one.hex}.html`, one.title]),
  ];
}

async function likelyPages(site) {
  // By its first digits alone, since it is the end of an address that gets cut off or runs into a full stop.
  const name = location.pathname.split("/").filter(Boolean).at(-1) ?? "";
  const typed = /^[0-9a-z]{4,12}/.exec(name.toLowerCase().replace(/^sha256(:|%3a)/, ""))?.[0] ?? "";
  const digits = typed.replace(/[^0-9a-f]/g, "");
  if (digits.length < Math.max(4, typed.length - 1)) return [];
  const exact = await suggestions(site, typed, 0);
  return exact.length || typed.length < 7 ? exact : suggestions(site, typed, 1);
}

const site = await findSite();
if (site) {
  for (const link of document.links) link.href = new URL(link.pathname.split("/").at(-1), site.root);
  document.forms[0].action = new URL("index.html", site.root);
  for (const [path, name] of (await likelyPages(site)).slice(0, MAX_SUGGESTIONS)) {
    const link = Object.assign(document.createElement("a"), { href: new URL(path, site.root), textContent: name });
    const line = Object.assign(document.createElement("p"), { className: "banner" });
    line.append("Did you mean ", link, "?");
    document.getElementById("found").append(line);
  }
}
