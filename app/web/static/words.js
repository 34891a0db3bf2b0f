// The server's messages name options as the API and the command line do. Here they get the words that the pages show.

const LABELS = JSON.parse(document.body.dataset.labels);
const COMMANDS = [
  [/^genofill (models|panels)\b(?! install)/, "the Panels page"],
  [/^genofill train\b/, "a training by an admin"],
];
const FLAGS_IN_BRACKETS = / \(--[a-z][^()]*\)/g;
const FROM_FLAG = /(?<=with )--from\b/g; // no form can name a folder of the server
const SELF_PANEL = /(?:[Pp]anel )?'self'/g;
// A word by itself, and no part of a file's name: its dashes, its name, and a value that follows "=".
const OPTION = /(?<![^\s(])(--)?([a-z][a-z\d_-]*)(?:=(\S*[^\s.,;)]))?(?=[.,;:)]?(?:\s|$))/g;

const isChoice = (name, value) => Object.hasOwn(LABELS[name]?.choices ?? {}, value);

export const labelOf = (name) => LABELS[name]?.text;

export const choiceOf = (name, value) => (isChoice(name, value) ? LABELS[name].choices[value] : String(value));

/** A form's own label comes first, because two forms may each have a field called `name`. */
function optionWords(given, value, form) {
  const name = given.replaceAll("-", "_");
  const field = form?.elements.namedItem(name);
  const label = field?.closest?.(".field")?.firstElementChild.textContent.trim() ?? labelOf(name);
  if (!label || value === undefined || value === "true") return label && `“${label}”`;
  return name === "panel" ? `“${choiceOf(name, value)}”` : `“${label}” set to ${choiceOf(name, value)}`;
}

function prose(text, form) {
  return text
    .replace(FLAGS_IN_BRACKETS, "")
    .replace(SELF_PANEL, `“${choiceOf("panel", "self")}”`)
    .replace(/(?<=--[a-z-]+) (?=\S)/g, (space, at, whole) => (takesNextWord(whole, at) ? "=" : space))
    .replace(OPTION, (word, dashes, name, value, at, whole) => {
      const isOption = dashes || value || name.includes("_") || whole.endsWith("option ", at);
      return (isOption && optionWords(name, value, form)) || word;
    });
}

function takesNextWord(text, space) {
  const name = text.slice(0, space).split("--").pop().replaceAll("-", "_");
  const next = text.slice(space + 1).match(/^[\w-]*/)[0];
  return labelOf(name) && (/^\d/.test(next) || isChoice(name, next));
}

function codeWords(code, form) {
  const [, name, value] = code.match(/^(?:--)?([a-z][a-z\d_-]*)(?:[= ](\S+))?$/) ?? [];
  return COMMANDS.find(([pattern]) => pattern.test(code))?.[1] ?? (name && optionWords(name, value, form));
}

/** The nodes of a message. What is in backticks and has no words here, such as a bcftools command, stays as code. */
export function inPageWords(message, form) {
  const whole = message.replace(FROM_FLAG, "`genofill panels install --from`");
  return whole.split(/`([^`]+)`/).map((part, index, parts) => {
    if (index % 2 === 0) return prose(part, form);
    const words = codeWords(part, form);
    if (!words) return Object.assign(document.createElement("code"), { textContent: part });
    const startsSentence = /(^|[.?] )$/.test(parts[index - 1]);
    return startsSentence ? words[0].toUpperCase() + words.slice(1) : words;
  });
}
