// The list of all cases. Its filters live in the address, as in #grid?q=gemm, so that a link can carry them.

const PAGE = 50;
const PREFIX = "#cases?";
const FIELDS = ["q", "device", "solver", "finding"];
const PINS = ["id", "entry", "cause", "ran"]; // Set by links, and shown as chips that remove them.
const EXACT = ["device", "solver", "finding", ...PINS];
const byId = (id) => document.getElementById(id);

class Catalogue {
  constructor({ size, columns, labels }) {
    Object.assign(this, { columns, labels });
    this.rows = Array.from({ length: size }, (_, row) => row);
  }

  value(name, row) {
    const column = this.columns[name];
    return column.values[column.rows[row]];
  }

  label(name, value) {
    return this.labels[name]?.[value] ?? value;
  }

  // The rows that pass every filter but the outcome, whose chips show how many each would leave.
  matching(filters) {
    let rows = this.rows;
    for (const name of EXACT.filter((name) => filters.has(name))) {
      const wanted = filters.get(name);
      rows = rows.filter((row) => this.value(name, row) === wanted);
    }
    for (const word of filters.get("q")?.toLowerCase().match(/\S+/g) ?? []) {
      this.texts ??= this.rows.map((row) => this.text(row));
      rows = rows.filter((row) => this.texts[row].includes(word));
    }
    return rows;
  }

  text(row) {
    const own = ["id", "gist", "keywords"].map((name) => this.value(name, row));
    return `${own.join(" ")} ${this.label("device", this.value("device", row))}`.toLowerCase();
  }
}

class CaseList {
  constructor(section, catalogue) {
    Object.assign(this, { section, catalogue, form: byId("filters"), filters: new URLSearchParams() });
    this.sectionLinks = [...document.querySelectorAll("nav a, a[href='#nowhere']")].map((link) => [link, link.hash]);
    this.form.addEventListener("submit", (event) => event.preventDefault());
    this.form.addEventListener("input", ({ target }) => this.change({ [target.name]: target.value }));
    this.form.addEventListener("click", ({ target }) => this.press(target.closest("button")));
    byId("further").querySelector("button").addEventListener("click", () => lengthen(byId("list"), this.nextPage()));
    addEventListener("hashchange", () => this.follow(location.hash));
    document.addEventListener("click", ({ target }) => {
      // A link to the address that is already shown changes no hash.
      if (target.closest("a")?.hash === location.hash) this.follow(location.hash);
    });
    document.addEventListener("keydown", (event) => this.shortcut(event));
    this.show();
    this.follow(location.hash);
  }

  follow(hash) {
    const [, id, query] = hash.match(/^#?([^?]*)\??(.*)/);
    const filters = new URLSearchParams(query);
    if (String(filters) !== String(this.filters)) {
      this.filters = filters;
      this.show();
    }
    byId(id)?.scrollIntoView();
    if (!hash.startsWith(PREFIX)) return;
    const first = byId("list").firstElementChild;
    if (this.rows.length === 1) first.open = true;
    first?.firstElementChild.focus({ preventScroll: true });
  }

  shortcut(event) {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input")) return;
    event.preventDefault();
    this.section.scrollIntoView();
    this.form.q.select();
  }

  press(button) {
    if (button?.dataset.outcome) {
      this.change({ outcome: button.getAttribute("aria-pressed") === "true" ? "" : button.dataset.outcome });
    } else if (button) {
      const names = button.dataset.pin ? [button.dataset.pin] : [...this.filters.keys()];
      this.change(Object.fromEntries(names.map((name) => [name, ""])));
      this.form.q.focus();
    }
  }

  change(values) {
    for (const [name, value] of Object.entries(values)) {
      if (value) this.filters.set(name, value);
      else this.filters.delete(name);
    }
    this.show();
    history.replaceState(null, "", `${PREFIX}${this.filters}`);
  }

  show() {
    const { catalogue, filters } = this;
    const matching = catalogue.matching(filters);
    const byOutcome = Object.create(null);
    for (const row of matching) (byOutcome[catalogue.value("outcome", row)] ??= []).push(row);
    this.rows = filters.has("outcome") ? (byOutcome[filters.get("outcome")] ?? []) : matching;
    this.shown = 0;
    byId("list").replaceChildren(this.nextPage());
    byId("none").hidden = this.rows.length > 0;
    byId("matches").textContent = `${grouped(this.rows.length)} of ${grouped(catalogue.rows.length)}`;
    this.showControls(byOutcome);
  }

  showControls(byOutcome) {
    const { form, filters } = this;
    for (const name of FIELDS) {
      const value = filters.get(name) ?? "";
      if (form[name].value !== value) form[name].value = value;
    }
    for (const chip of form.querySelectorAll("[data-outcome]")) {
      chip.setAttribute("aria-pressed", chip.dataset.outcome === filters.get("outcome"));
      chip.querySelector("b").textContent = grouped(byOutcome[chip.dataset.outcome]?.length ?? 0);
    }
    byId("pins").replaceChildren(...PINS.filter((name) => filters.has(name)).map((name) => this.pin(name)));
    byId("clear").hidden = !String(filters);
    for (const [link, hash] of this.sectionLinks) link.href = String(filters) ? `${hash}?${filters}` : hash;
  }

  pin(name) {
    const button = Object.assign(document.createElement("button"), { type: "button", title: "Remove this filter" });
    button.dataset.pin = name;
    button.textContent = `${name}: ${this.catalogue.label(name, this.filters.get(name))}`;
    return button;
  }

  nextPage() {
    const page = document.createDocumentFragment();
    page.append(...this.rows.slice(this.shown, (this.shown += PAGE)).map((row) => this.item(row)));
    showLeft(byId("further"), this.rows.length - this.shown);
    return page;
  }

  item(row) {
    const value = (name) => this.catalogue.value(name, row);
    const item = byId("case-row").content.firstElementChild.cloneNode(true);
    const texts = {
      ".tag": this.catalogue.label("outcome", value("outcome")),
      ".name": value("id").replace(/^.*?::/, ""),
      ".file": value("file"),
      ".gist": value("gist"),
      ".device": this.catalogue.label("device", value("device")),
    };
    for (const [selector, text] of Object.entries(texts)) item.querySelector(selector).textContent = text;
    item.classList.add(value("outcome"));
    item.addEventListener("toggle", async () => item.append(await this.details(row)), { once: true });
    return item;
  }

  async details(row) {
    const { details, each } = this.section.dataset;
    return fragment((await part(Number(details) + Math.floor(row / each)))[row % each]);
  }
}

const section = byId("cases");
if (section) new CaseList(section, new Catalogue(await part(Number(section.dataset.index))));
