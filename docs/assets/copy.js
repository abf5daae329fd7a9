// The copy buttons.

import { siteUrl } from "./site.js";

// Ticks that outnumber any in the text, so that a target's message cannot close them.
const ticks = (text, least) => "`".repeat(Math.max(least, ...(text.match(/`+/g) ?? []).map((run) => run.length + 1)));

const resultLink = (fault) => siteUrl(`conformance/#result/${fault.dataset.address}`);

function bugReport(fault) {
  const words = (node) => node.textContent.replace(/\s+/g, " ").trim();
  const code = (text) => (text.includes("`") ? `${ticks(text, 1)} ${text} ${ticks(text, 1)}` : `\`${text}\``);
  const field = (term) => {
    const [value, note] = ["code", "small"].map((tag) => term.nextElementSibling.querySelector(tag));
    const text = value ? code(words(value)) : words(term.nextElementSibling);
    return `- ${words(term)}: ${text}${note ? ` (${code(words(note))})` : ""}`;
  };
  const script = fault.querySelector(".script").textContent;
  return [
    `### ${fault.dataset.title}`,
    words(fault.querySelector(".case__scope")),
    [...fault.querySelectorAll("dt")].map(field).join("\n"),
    `${ticks(script, 3)}python\n${script}\n${ticks(script, 3)}`,
    `The rule and its basis: ${fault.closest("article").querySelector("[rel=help]").href}`,
    `This result: ${resultLink(fault)}\n`,
  ].join("\n\n");
}

const COPIES = {
  link: (button) => location.origin + location.pathname + button.hash, // without the words of a search
  script: (button) => `${button.closest(".case").querySelector(".script").textContent}\n`,
  result: (button) => resultLink(button.closest(".case")),
  report: (button) => bugReport(button.closest(".case")),
};

async function copy(button) {
  const text = COPIES[button.dataset.copy](button);
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // Only a secure page has that interface. The older one works anywhere.
    const supply = (event) => (event.clipboardData.setData("text/plain", text), event.preventDefault());
    document.addEventListener("copy", supply, { once: true });
    document.execCommand("copy");
  }
  button.dataset.label ??= button.textContent;
  button.setAttribute("aria-live", "polite");
  button.style.minWidth = `${button.offsetWidth}px`;
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
}

document.addEventListener("click", (event) => {
  const button = event.target.closest(".action[data-copy]");
  if (!button || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  copy(button);
});

// What a reader would type: the lines that have a prompt, without it, and those that continue a command.
function typed(transcript) {
  const lines = transcript.match(/^\$ (?:.*\\\n)*.*|^>>> .*(?:\n\.\.\.(?: .*)?$)*/gm) ?? [];
  return lines.map((line) => line.replace(/^(?:\$|>>>|\.\.\.) ?/gm, "")).join("\n");
}

// The theme's own button copies `data-copy`, where a block has that.
for (const code of document.querySelectorAll(".highlight code:has(.gp)")) code.dataset.copy = typed(code.textContent);
