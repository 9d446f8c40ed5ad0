// The 404 page is served at any depth. This finds the top of the site, and then what the address may have meant.

async function readJson(url) {
  const response = await fetch(url);
  return response.ok ? response.json() : Promise.reject(new Error(response.statusText));
}

async function findSite() {
  let folder = new URL(location.origin + location.pathname.replace(/\/((runs|operations|badges)\/)?[^/]*$/, "/"));
  for (;;) {
    const search = await readJson(new URL("search/operations.json", folder)).catch(() => null);
    if (search?.operations) return { root: folder, operations: search.operations };
    if (folder.pathname === "/") return null;
    folder = new URL("..", folder);
  }
}

async function suggestions({ root, operations }, hex) {
  const runs = await readJson(new URL(`search/runs-${hex[0]}.json`, root));
  return [
    ...runs.filter((run) => run.startsWith(hex)).map((run) => [`runs/${run}.html`, `run ${run}`]),
    ...operations.filter((one) => one.hex.startsWith(hex)).map((one) => [`operations/${one.hex}.html`, one.title]),
  ];
}

const site = await findSite();
if (site) {
  for (const link of document.links) link.href = new URL(link.pathname.split("/").at(-1), site.root);
  document.forms[0].action = new URL("index.html", site.root);
  // By its first digits alone, since it is the end of an address that gets cut off or runs into a full stop.
  const hex = /[0-9a-f]{8,12}/.exec(location.pathname.slice(site.root.pathname.length).toLowerCase());
  for (const [path, name] of hex ? await suggestions(site, hex[0]) : []) {
    const link = Object.assign(document.createElement("a"), { href: new URL(path, site.root), textContent: name });
    const line = Object.assign(document.createElement("p"), { className: "banner" });
    line.append("Did you mean ", link, "?");
    document.getElementById("found").append(line);
  }
}
