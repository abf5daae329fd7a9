// The matrix, from the data of spec_impl/site/conformance/matrix.py. Only an open operator's clauses are drawn.

import { load, siteUrl } from "./site.js";

const BROKEN = ["crash", "timeout", "error", "fail", "warn"];
const DEFAULTS = { mode: "eager", device: "cpu" };
const MOST_ROWS_OPENED = 150; // a search with more matches leaves its operators closed
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

const root = document.querySelector("#matrix");
if (root) load("conformance/matrix.json").then(start, () => (root.textContent = "The results could not be loaded."));

function start(data) {
  root.innerHTML = `${controls(data)}<p class="legend">${data.states.map((state) => state.badge).join(" ")}</p>
    <p role="status"></p><table class="verdicts matrix"></table>`;
  const [form, status, table] = ["form", "[role=status]", "table"].map((name) => root.querySelector(name));
  const query = new URLSearchParams(location.search);
  for (const field of form.elements) {
    field.value = query.get(field.name) ?? "";
    if (field.selectedIndex < 0) field.selectedIndex = 0;
  }
  let opened = query.has("open") ? new Set(query.get("open").split(",")) : null; // null: as the filters suggest
  let view;

  function draw() {
    const filters = Object.fromEntries(new FormData(form));
    view = select(data, filters);
    const rows = view.operators.reduce((sum, operator) => sum + operator.shown.length, 0);
    const isSearch = (filters.verdict || filters.clause || filters.operator) && rows <= MOST_ROWS_OPENED;
    view.opened = opened ?? new Set(isSearch ? view.operators.map((operator) => operator.name) : []);
    table.innerHTML = head(view) + view.operators.map((operator) => body(data, view, operator)).join("");
    status.textContent = summary(data, view, rows);

    const url = new URL(location);
    url.search = new URLSearchParams(Object.entries(filters).filter(([name, value]) => value !== (DEFAULTS[name] ?? "")));
    if (opened) url.searchParams.set("open", [...opened].join(","));
    history.replaceState(null, "", url);
  }

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", (event) => {
    if (["verdict", "clause", "operator"].includes(event.target.name)) opened = null;
    draw();
  });
  table.addEventListener("click", (event) => {
    const name = event.target.closest("[data-operator]")?.dataset.operator;
    if (!name) return;
    const column = event.target.closest("th, td")?.cellIndex ?? 0;
    opened = view.opened;
    if (!opened.delete(name)) opened.add(name);
    draw();
    table.querySelector(`[data-operator="${name}"]`).cells[column].querySelector("button, .cell").focus();
  });
  table.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("div.cell")) event.target.click();
    if (!ARROWS[event.key] || event.altKey) return;
    const [[down, right], cell] = [ARROWS[event.key], event.target.closest("th, td")];
    table.rows[cell.parentNode.rowIndex + down]?.cells[cell.cellIndex + right]?.querySelector("a, button, .cell")?.focus();
    event.preventDefault();
  });
  draw();
  keepPlace();
}

// The browser restores the reader's place before the table is drawn, when the page is still too short for it.
function keepPlace() {
  const key = () => `matrix ${location.search}`;
  addEventListener("pagehide", () => sessionStorage.setItem(key(), scrollY));
  const isReturn = ["reload", "back_forward"].includes(performance.getEntriesByType("navigation")[0]?.type);
  const place = isReturn && sessionStorage.getItem(key());
  if (place) scrollTo(0, place);
}

// The columns and rows that pass the filters. A cell is the place of its worst verdict in `data.states`.
function select(data, filters) {
  const passes = (name, value) => !filters[name] || filters[name] === value;
  const isPaired = filters.mode === "both";
  const runOf = (build, mode) => build.runs.find((run) => run.mode === mode && run.device === filters.device);
  const builds = data.builds
    .filter((build) => (filters.framework ? build.name === filters.framework : build.current))
    .filter((build) => !isPaired || data.modes.every((mode) => runOf(build, mode)));
  const modes = isPaired ? data.modes : [filters.mode];
  const columns = builds.flatMap((build) => modes.map((mode) => ({ build, mode, run: runOf(build, mode) })));
  const dtypes = [...data.dtypes.keys()].filter((place) => passes("dtype", data.dtypes[place]));
  const notRun = data.states.findIndex((state) => state.name === "not-run");
  const ran = new Set(); // the dtypes that have a result

  function cellsOf(clause, due) {
    const patterns = columns.map(({ run }) => data.patterns[run ? clause.runs[run.index] : clause.due]);
    return patterns.map((pattern, column) => {
      // Side by side, a dtype counts only if both modes ran it.
      const judged = due.filter((place) => pattern[place] != notRun);
      const counted = isPaired ? judged.filter((place) => patterns[column ^ 1][place] != notRun) : judged;
      for (const place of counted) ran.add(place);
      return Math.min(notRun, ...counted.map((place) => pattern[place]));
    });
  }

  const wanted = filters.verdict === "broken" ? BROKEN : [filters.verdict];
  const words = filters.clause.toLowerCase().split(/\s+/);
  const operators = data.operators
    .filter(({ name }) => passes("operator", name))
    .map(({ name, clauses }) => {
      const all = clauses.flatMap((clause) => {
        const due = dtypes.filter((place) => data.patterns[clause.due][place] !== " ");
        return due.length ? { ...clause, cells: cellsOf(clause, due) } : [];
      });
      const shown = all
        .filter(({ id }) => words.every((word) => `${name} ${id}`.includes(word)))
        .filter(({ cells }) => !filters.verdict || cells.some((cell) => wanted.includes(data.states[cell].name)));
      return { name, all, shown };
    });
  return { filters, columns, ran, operators: operators.filter((operator) => operator.shown.length) };
}

function summary(data, { filters, ran, operators }, rows) {
  if (!ran.size) return "Nothing that passes these filters has been run.";
  if (!rows) return "No clause matches these filters.";
  const size = `${count(rows, "clause")} of ${count(operators.length, "operator")}`;
  if (filters.mode === "eager" || filters.dtype) return size;
  const dtypes = data.dtypes.filter((_, place) => ran.has(place)).join(", ");
  if (filters.mode === "both") return `${size}, in the dtypes that both modes ran: ${dtypes}`;
  return `${size}, in ${dtypes} only. To compare with eager mode, choose “side by side”.`;
}

function controls(data) {
  const same = (names) => names.map((name) => [name, name.replaceAll("-", " ")]);
  const choice = (label, options) => {
    const items = options.map(([value, text]) => `<option value="${value}">${text}</option>`);
    return `<label>${label} <select name="${label.toLowerCase()}">${items.join("")}</select></label>`;
  };
  const all = ["", "all"];
  return `<form class="filters">
    <label>Clause <input name="clause" type="search" placeholder="sgn nan" autocomplete="off" spellcheck="false"></label>
    ${choice("Operator", [all, ...same(data.operators.map((operator) => operator.name).sort())])}
    ${choice("Framework", [all, ...new Map(data.builds.map((build) => [build.name, build.title]))])}
    ${choice("Dtype", [all, ...same(data.dtypes)])}
    ${choice("Mode", [...same(data.modes), ["both", "side by side"]])}
    ${choice("Device", Object.entries(data.devices))}
    ${choice("Verdict", [all, ["broken", "warn or worse"], ...same(data.states.map((state) => state.name))])}
  </form>`;
}

function head({ filters, columns }) {
  const column = ({ build: { name, title, release }, mode }) => {
    const isPaired = filters.mode === "both";
    const text = `${isPaired && mode !== "eager" ? "" : title} <small>${isPaired ? mode : release}</small>`;
    return `<th scope="col"><a href="${siteUrl(`conformance/${name}/`)}">${text}</a></th>`;
  };
  return `<thead><tr><th scope="col">Operator</th>${columns.map(column).join("")}</tr></thead>`;
}

// An operator's own row speaks for all of its clauses, whichever of them are shown.
function body(data, { filters, columns, opened }, { name, all, shown }) {
  const total = (_, column) => {
    const cells = all.map((clause) => clause.cells[column]);
    const state = data.states[Math.min(...cells)];
    const broken = cells.filter((cell) => BROKEN.includes(data.states[cell].name)).length;
    const share = `<small title="${broken} of ${cells.length} clauses are broken">${broken}/${cells.length}</small>`;
    return `<td><div class="cell" tabindex="-1">${state.badge} ${broken ? share : ""}</div></td>`;
  };
  const row = ({ id, uri, cells }) => {
    const cell = ({ build, mode }, column) => {
      const state = data.states[cells[column]];
      const label = `${id} in ${build.title} ${build.release}, ${mode}: ${state.name}`;
      const address = [`${build.name}-${build.release}`, name, id, filters.dtype, mode, filters.device].join("/");
      return `<td><button class="cell" aria-label="${label}" data-result="${address}">${state.badge}</button></td>`;
    };
    const [subject, slug] = id.split(".");
    const link = `<a href="${siteUrl(uri)}">${subject === name ? "" : `<span>${subject}.</span><wbr>`}${slug}</a>`;
    return `<tr><th scope="row">${link}</th>${columns.map(cell).join("")}</tr>`;
  };
  const size = `<small>${shown.length < all.length ? `${shown.length} of ` : ""}${count(all.length, "clause")}</small>`;
  const toggle = `<button aria-expanded="${opened.has(name)}">${name} ${size}</button>`;
  return `<tbody><tr data-operator="${name}"><th scope="rowgroup">${toggle}</th>${columns.map(total).join("")}</tr>
    ${opened.has(name) ? shown.map(row).join("") : ""}</tbody>`;
}

function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}
