// Elements, colours and the tooltip. Strings only ever become text nodes.

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

/** For anything with a colour and maybe a dash. */
function swatch({ colour: name, dash, shape }) {
  const made = element("i", { className: `swatch ${shape ?? (dash ? "dashed" : "line")}` });
  made.style.color = `var(--${name})`;
  return made;
}

const legendItem = (series) => element("span", {}, swatch(series), series.name);

const tooltip = {
  box: byId("tooltip"),

  /** Each row has a name, and may have a value and a colour. */
  show(x, y, title, rows) {
    const line = (row) =>
      element("div", {}, element("span", {}, row.colour ? swatch(row) : "", row.name), element("b", {}, row.value ?? ""));
    this.box.replaceChildren(element("header", {}, title), ...rows.map(line));
    this.box.hidden = false;
    const { width, height } = this.box.getBoundingClientRect();
    const fits = x + width + 24 < document.documentElement.clientWidth;
    this.box.style.left = `${Math.max(4, fits ? x + 16 : x - 16 - width)}px`;
    this.box.style.top = `${clamp(y + 12, 4, innerHeight - height - 4)}px`;
  },

  hide() {
    this.box.hidden = true;
  },
};

function chooser(id, label, options, onChange) {
  const select = element("select", { id }, ...options.map((text) => element("option", {}, text)));
  select.onchange = () => onChange(select.selectedIndex);
  return element("label", {}, label, select);
}
