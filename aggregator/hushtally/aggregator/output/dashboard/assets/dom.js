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

/** A list of which only the first `most` items show, until the reader opens the rest. */
export function foldedList(tag, items, most, render, foldLabel) {
  const list = (some) => element(tag, {}, some.map(render));
  if (items.length <= most) return list(items);
  const fold = element("details", {}, element("summary", {}, foldLabel(items.length - most)));
  fold.addEventListener("toggle", () => fold.append(list(items.slice(most))), { once: true });
  return [most > 0 && list(items.slice(0, most)), fold];
}
