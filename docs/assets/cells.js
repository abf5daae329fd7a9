// The dialog that a result or a Source button opens. Its HTML comes from spec_impl/site/, already escaped.
// A result's address is BUILD/OPERATOR/CLAUSE, and then perhaps /DTYPE/MODE/DEVICE, where an empty part means any.

import { load, siteUrl } from "./site.js";

const RESULT = /^#result\/(\w[\w.-]*\/\w+\/[\w./-]+)$/;

const dialog = document.body.appendChild(document.createElement("dialog"));
dialog.className = "sheet md-typeset";
dialog.setAttribute("aria-labelledby", "sheet-title");
dialog.innerHTML = '<div><form method="dialog"><button class="action">Close</button></form><article></article></div>';
const content = dialog.querySelector("article");
let latest; // the request whose answer is wanted

// The theme takes keys such as N and P for its own, and would turn the page under the dialog.
dialog.addEventListener("keydown", (event) => event.stopPropagation());
dialog.addEventListener("click", (event) => {
  if (event.target === dialog || event.target.closest("a")) dialog.close();
});
dialog.addEventListener("close", () => {
  if (dialog.open) return; // it has been opened again since
  latest = null;
  if (RESULT.test(location.hash)) history.replaceState(null, "", location.pathname + location.search);
});

function fill(html) {
  content.innerHTML = html;
  content.querySelector("h2").id = "sheet-title";
  for (const link of content.querySelectorAll("a")) link.href = siteUrl(link.getAttribute("href"));
  dialog.scrollTop = 0;
}

// Gives whether the answer is still wanted, and is now shown.
async function show(uri, key) {
  const request = (latest = {});
  fill("<h2>Loading…</h2>");
  if (!dialog.open) dialog.showModal();
  const html = await load(uri).then(
    (file) => (Object.hasOwn(file, key) ? file[key] : "<h2>No such result is recorded</h2>"),
    () => "<h2>This could not be loaded</h2><p>The release may have been dropped, or your connection lost.</p>",
  );
  if (request === latest) fill(html);
  return request === latest;
}

async function showResult(address) {
  const [build, subject, clause, ...wanted] = address.split("/");
  history.replaceState(null, "", `#result/${address}`);
  if (!(await show(`conformance/details/${build}/${subject}.json`, clause))) return;
  const cases = [...content.querySelectorAll(".case")];
  const fits = (item) => wanted.every((part, place) => !part || part === item.dataset.address.split("/")[3 + place]);
  const first = cases.find(fits);
  if (first) {
    first.open = true;
    first.parentNode.prepend(first);
  } else if (cases.length) {
    // The cell was not about these, so its own verdict comes first.
    content.querySelector(".runs").after(cases[0].parentNode);
    cases[0].insertAdjacentHTML("beforebegin", "<h3>Broken in other dtypes or modes</h3>");
  }
}

function followAddress() {
  const address = location.hash.match(RESULT)?.[1];
  if (address) showResult(address);
}

document.addEventListener("click", (event) => {
  const { open, result } = event.target.closest("[data-open], [data-result]")?.dataset ?? {};
  if (open) show(...open.split("#"));
  if (result) showResult(result);
});
addEventListener("hashchange", followAddress);
followAddress();
