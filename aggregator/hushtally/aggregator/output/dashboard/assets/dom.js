// Building elements. Strings become text nodes and are never parsed, so values stay text.

/** `tag` may end in classes, as in "p.note". Attributes named "on..." are listeners. */
export function element(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (value !== false) node.setAttribute(key, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

/** Drops what `condition && child` leaves behind. */
export function present(children) {
  return children.flat(Infinity).filter(Boolean);
}

export function panel(title, note, ...children) {
  return element(
    "section.panel",
    { "aria-label": title },
    element("h2", {}, title),
    note && element("p.note", {}, note),
    children,
  );
}

/** `options` are [value, label] pairs. A menu with nothing to choose from is left out. */
export function menu(label, options, chosen, choose) {
  if (options.length < 2) return null;
  const select = element(
    "select",
    { id: `choose-${label.toLowerCase()}`, onchange: () => choose(select.value) },
    options.map(([value, text]) => element("option", { value, selected: value === chosen }, text)),
  );
  return element("div.field", {}, element("label", { for: select.id }, label), select);
}

export function scrollable(label, table) {
  return element("div.scrollable", { tabindex: 0, role: "group", "aria-label": label }, table);
}
