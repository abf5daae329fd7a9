// Puts an operator's page above the theme's search results, from the names of spec_impl/site/lookup.py.

import { load, siteUrl } from "./site.js";

const MOST_COMPLETIONS = 3;

const input = document.querySelector("[data-md-component=search-query]");
const results = document.querySelector("[data-md-component=search-result]");
const list = document.createElement("ol");
list.className = "md-search-result__list operator-hits";
results.lastElementChild.before(list);

const plain = (name) => name.toLowerCase().replaceAll("_", "");

// The parts of a dotted name, from the most telling: `lax.max` is not `max`.
function readings(path) {
  const aten = path.indexOf("aten");
  if (aten < 0) return path.map((_, start) => path.slice(start).join("."));
  const [name = "", overload] = path.slice(aten + 1); // as in `aten.add.Tensor`
  const bare = name.replace(/^(native|foreach|special|linalg)(?=.)/, "");
  return [`aten.${bare}.${overload}`, `aten.${bare}`, `torch.${bare}`, bare];
}

// The operators that a query names, such as `paddle.floor_mod`, `torch sign` or `float32 floor_divide(1, 0.1)`,
// each with the section of its page that is asked for.
function named(query, { names, operators, asides, endings }) {
  const byName = new Map(Object.entries(names).map(([name, meant]) => [plain(name), meant]));
  const words = plain(query.normalize("NFKC").replace(/\(.*|`/g, "")).split(/\s+/);
  const path = words.filter((word) => !asides.some((aside) => plain(aside) === word)).join("").split(/\.|::/);
  if (path.length > 1 && Object.hasOwn(operators, query.trim().split(".")[0])) return []; // a clause's ID
  const candidates = readings(path);
  for (const [ending, section] of [["", ""], ...Object.entries(endings)]) {
    const stems = candidates.filter((name) => name.endsWith(ending)).map((name) => name.slice(0, name.length - ending.length));
    const stem = stems.find((name) => byName.has(name));
    if (stem) return byName.get(stem).map((operator) => [operator, section]);
  }
  const start = candidates.at(-1);
  const longer = [...byName.keys()].filter((name) => start.length > 2 && name.startsWith(start) && !name.includes("."));
  const meant = longer.sort((a, b) => a.length - b.length).flatMap((name) => byName.get(name));
  return [...new Set(meant)].map((operator) => [operator, ""]);
}

async function update() {
  const data = await load("operators/names.json");
  // The theme follows the link with the highest score when Enter is pressed.
  const item = ([name, section], place) => `<li class="md-search-result__item">
    <a class="md-search-result__link" href="${siteUrl(`operators/${name}/${section}`)}" tabindex="-1">
      <article class="md-search-result__article md-typeset" data-md-score="${1e12 - place}">
        <div class="md-search-result__icon md-icon"></div>
        <h1>${data.operators[name][0]}</h1><p>${data.operators[name][1]}</p></article></a></li>`;
  list.innerHTML = named(input.value, data).slice(0, MOST_COMPLETIONS).map(item).join("");
}

for (const event of ["focus", "input"]) input.addEventListener(event, update);
input.form.addEventListener("reset", () => list.replaceChildren());
if (input.value) update(); // the theme has already filled it in, from an address that ends in ?q=
