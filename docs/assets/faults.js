// Filtering a framework's faults by reach and dtype. The choice is in the address, so a link or Back keeps it.

const form = document.querySelector(".fault-filters");

function apply() {
  const { reach, dtype } = Object.fromEntries(new FormData(form));
  let count = 0;
  for (const section of document.querySelectorAll("section[data-reach]")) {
    const faults = [...section.querySelectorAll(".fault")];
    const hasReach = !reach || section.dataset.reach === reach;
    for (const fault of faults) fault.hidden = !hasReach || Boolean(dtype && !fault.dataset.dtypes.split(" ").includes(dtype));
    const shown = faults.filter((fault) => !fault.hidden).length;
    section.hidden = !shown;
    count += shown;
  }
  form.querySelector("output").value = `${count || "No"} ${count === 1 ? "fault" : "faults"}`;
}

if (form) {
  const url = new URL(location);
  for (const menu of form.querySelectorAll("select")) {
    const wanted = url.searchParams.get(menu.name);
    if ([...menu.options].some((option) => option.value === wanted)) menu.value = wanted;
  }
  form.addEventListener("change", ({ target }) => {
    const url = new URL(location);
    if (target.value) url.searchParams.set(target.name, target.value);
    else url.searchParams.delete(target.name);
    history.replaceState(history.state, "", url);
    apply();
  });
  apply();
}
