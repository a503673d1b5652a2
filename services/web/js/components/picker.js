/** An ARIA combobox that never guesses: ambiguous text selects nothing until the user chooses. */

import { debounce, h, setChildren } from "../dom.js";
import { normalizeName } from "../format.js";
import { createErrorLine } from "./actions.js";

const ARROW_STEPS = { ArrowDown: 1, ArrowUp: -1 };
let pickerCount = 0;

/**
 * `search(text)` resolves to options, each `{ id, name, detail }`; `onSelect` receives the choice.
 * `newIds` says when typed text is itself an id: "always", "confirmed" (when nothing else matches,
 * or from the list), or "never".
 */
export function createPicker({
  label,
  placeholder,
  search,
  onSelect = () => {},
  newIds = "never",
}) {
  const id = `picker-${++pickerCount}`;
  const errorLine = createErrorLine();
  const list = h("ul", {
    id: `${id}-list`,
    role: "listbox",
    "aria-label": `${label} matches`,
    tabindex: -1,
    hidden: true,
  });
  const input = h("input", {
    id,
    role: "combobox",
    "aria-controls": list.id,
    "aria-expanded": "false",
    "aria-autocomplete": "list",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    maxlength: 256,
    placeholder,
  });
  const detailLine = h("small.one-line");
  let selectedId = "";
  // An input drops line breaks, so this is read back from it and is not the option's name.
  let selectedText = "";
  let options = [];
  let activeIndex = -1;
  let searchCount = 0;

  const isEdited = () => input.value !== selectedText;

  function setOption(option) {
    selectedId = option.id;
    input.value = option.name ?? option.id;
    selectedText = input.value;
    detailLine.textContent = option.detail ?? "";
    errorLine.textContent = "";
  }

  function setActiveIndex(index) {
    activeIndex = index;
    [...list.children].forEach(
      (item, itemIndex) => (item.ariaSelected = String(itemIndex === index)),
    );
    input.setAttribute("aria-activedescendant", list.children[index]?.id ?? "");
    list.children[index]?.scrollIntoView({ block: "nearest" });
  }

  function showOptions(matches) {
    options = matches;
    const renderOption = (option, index) =>
      h(
        "li",
        { id: `${id}-${index}`, role: "option", onclick: () => selectOption(option) },
        h("span.one-line", option.name ?? option.id),
        option.detail && h("small.one-line", option.detail),
      );
    setChildren(list, options.map(renderOption));
    list.hidden = options.length === 0;
    input.ariaExpanded = String(!list.hidden);
    setActiveIndex(-1);
  }

  function addNewIdOption(matches, text) {
    const isOffered =
      newIds === "confirmed" && text && !matches.some((option) => option.id === text);
    return isOffered ? [...matches, { id: text, detail: "Use this text as a new id" }] : matches;
  }

  async function openList() {
    const searchIndex = ++searchCount;
    const text = isEdited() ? input.value.trim() : "";
    const matches = await search(text).catch(() => []);
    const isCurrent = searchIndex === searchCount && document.activeElement === input;
    if (isCurrent) showOptions(addNewIdOption(matches, text));
  }

  function closeList() {
    searchCount++;
    showOptions([]);
  }

  function selectOption(option) {
    setOption(option);
    closeList();
    onSelect(option);
  }

  /** The option that `text` identifies: by id, by a unique name, or as a new id. */
  function findExactOption(matches, text) {
    const key = normalizeName(text);
    const namesakes = matches.filter(({ name }) => key && name && normalizeName(name) === key);
    const byId = matches.find((option) => option.id === text);
    if (byId || namesakes.length === 1) return byId ?? namesakes[0];
    return newIds === "confirmed" && !matches.length ? { id: text } : null;
  }

  /** Resolves to whether the text in the box identifies the selected option. */
  async function commitText() {
    const typedText = input.value;
    const text = typedText.trim();
    if (!isEdited()) closeList();
    else if (!text || newIds === "always") selectOption({ id: text });
    else {
      const matches = await search(text).catch(() => null);
      if (!isEdited() || input.value !== typedText) return !isEdited();
      const option = matches && findExactOption(matches, text);
      if (option) selectOption(option);
      else {
        errorLine.textContent = `Choose a ${label.toLowerCase()} from the list.`;
        searchCount++;
        if (document.activeElement === input) showOptions(addNewIdOption(matches ?? [], text));
      }
    }
    return !isEdited();
  }

  function handleKey(event) {
    const step = ARROW_STEPS[event.key];
    const activeOption = options[activeIndex];
    if (event.key === "Tab" && activeOption) return selectOption(activeOption);
    if (step && list.hidden) openList();
    else if (step)
      setActiveIndex((Math.max(activeIndex, -step) + step + options.length) % options.length);
    else if (event.key === "Enter" && activeOption) selectOption(activeOption);
    else if (event.key === "Enter" && isEdited()) commitText();
    else if (event.key === "Escape" && !list.hidden) closeList();
    else return;
    event.preventDefault();
  }

  const openIfEdited = debounce(() => isEdited() && openList(), 150);
  input.addEventListener("keydown", handleKey);
  input.addEventListener("input", () => {
    detailLine.textContent = errorLine.textContent = "";
    setActiveIndex(-1);
    openIfEdited();
  });
  input.addEventListener("focus", () => input.select());
  input.addEventListener("click", openList);
  input.addEventListener("blur", () => {
    closeList();
    commitText();
  });
  list.addEventListener("mousedown", (event) => event.preventDefault());
  return {
    element: h(
      "div.field.wide.picker",
      h("label", { for: id }, label),
      h("div", input, list),
      detailLine,
      errorLine,
    ),
    getId: () => selectedId,
    isEdited,
    commitText,
    setOption,
  };
}
