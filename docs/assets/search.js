// Puts an operator's page above the theme's search results, from the names of spec_impl/site/lookup.py.

import { load, siteUrl } from "./site.js";

const MOST_COMPLETIONS = 3;

const input = document.querySelector("[data-md-component=search-query]");
const results = document.querySelector("[data-md-component=search-result]");
const list = document.createElement("ol");
list.className = "md-search-result__list operator-hits";
results.lastElementChild.before(list);

const plain = (name) => name.toLowerCase().replaceAll("_", "");

// The operators that a query names, such as `paddle.floor_mod`, `torch sign` or `float32 floor_divide(1, 0.1)`.
function named(query, { names, operators, asides }) {
  const byName = new Map(Object.entries(names).map(([name, operator]) => [plain(name), operator]));
  const words = plain(query.normalize("NFKC").replace(/\(.*|`/g, "")).split(/\s+/);
  const path = words.filter((word) => !asides.some((aside) => plain(aside) === word)).join("").split(".");
  if (path.length > 1 && Object.hasOwn(operators, query.trim().split(".")[0])) return []; // a clause's ID
  const name = path.at(-1);
  if (byName.has(name)) return [byName.get(name)];
  const longer = [...byName.keys()].filter((other) => name.length > 2 && other.startsWith(name));
  return [...new Set(longer.sort((a, b) => a.length - b.length).map((other) => byName.get(other)))];
}

async function update() {
  const data = await load("operators/names.json");
  // The theme follows the link with the highest score when Enter is pressed.
  const item = (name, place) => `<li class="md-search-result__item">
    <a class="md-search-result__link" href="${siteUrl(`operators/${name}/`)}" tabindex="-1">
      <article class="md-search-result__article md-typeset" data-md-score="${1e12 - place}">
        <div class="md-search-result__icon md-icon"></div>
        <h1>${data.operators[name][0]}</h1><p>${data.operators[name][1]}</p></article></a></li>`;
  list.innerHTML = named(input.value, data).slice(0, MOST_COMPLETIONS).map(item).join("");
}

for (const event of ["focus", "input"]) input.addEventListener(event, update);
input.form.addEventListener("reset", () => list.replaceChildren());
