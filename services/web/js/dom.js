/** Element construction. Strings always become text nodes, so users' markup is never parsed. */

const isRendered = (value) => value !== null && value !== undefined && value !== false;

/** Hyperscript: `h("p.muted", { title: "…" }, "text", child)`. The attributes are optional. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (!isRendered(value)) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (name === "class") element.classList.add(value);
    else element.setAttribute(name, value);
  }
  return setChildren(element, children);
}

/** Arrays in `children` are flattened; null, undefined and false are omitted. */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isRendered));
  return element;
}

/** An unchanged live region must not be written, or screen readers announce it again. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export const findByKey = (root, key) => root.querySelector(`[data-key="${CSS.escape(key)}"]`);

export function debounce(callback, delayMs = 200) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(callback, delayMs);
  };
}
