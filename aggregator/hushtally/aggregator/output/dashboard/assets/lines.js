// Which values the trend follows. The address has them as line1, line2... by their colours.
import { currentChoice, recordChoice } from "./address.js";
import { element } from "./dom.js";
import { valueText } from "./format.js";
import { SERIES_COLORS } from "./plot.js";

const LINE_KEYS = Array.from({ length: SERIES_COLORS }, (_, index) => `line${index + 1}`);

export class Lines {
  #values;
  #onChange;
  #buttons = new Map();

  /** `defaults` are followed until the address names any, or says that the reader removed all. */
  constructor(defaults, onChange) {
    const choice = currentChoice();
    this.#values = LINE_KEYS.map((key) => choice[key]);
    this.#onChange = onChange;
    if (!this.entries().length && choice.lines !== "none") {
      this.#values = LINE_KEYS.map((_, index) => defaults[index]);
      recordChoice(this.#choice());
    }
  }

  /** Each value with the index of its colour, which it keeps when others come and go. */
  entries() {
    const all = this.#values.map((value, hue) => ({ value, hue }));
    return all.filter(({ value }) => value !== undefined);
  }

  /** When every colour is taken, a new value replaces the last. */
  toggle(value) {
    const [place, free] = [value, undefined].map((each) => this.#values.indexOf(each));
    if (place >= 0) this.#values[place] = undefined;
    else this.#values[free >= 0 ? free : SERIES_COLORS - 1] = value;
    recordChoice({ ...this.#choice(), lines: this.entries().length ? undefined : "none" }, true);
    for (const row of this.#buttons.keys()) this.#label(row);
    this.#onChange(place < 0);
  }

  /** Adds the row's line, or removes it. */
  button(row) {
    const onclick = () => this.toggle(row.value);
    this.#buttons.set(row, element("button.quiet", { type: "button", onclick }));
    return this.#label(row);
  }

  #label(row) {
    const button = this.#buttons.get(row);
    button.textContent = this.#values.includes(row.value) ? "Remove" : "Plot";
    button.ariaLabel = `${button.textContent} ${valueText(row)}`;
    return button;
  }

  #choice() {
    return Object.fromEntries(LINE_KEYS.map((key, index) => [key, this.#values[index]]));
  }
}
