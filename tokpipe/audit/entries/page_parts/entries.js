// The search over all entries. Each list in `data` has an item for each entry, whose place in it is the entry's row.
const data = JSON.parse(document.querySelector("#entries").textContent);
const ROWS_AT_A_TIME = 100;

const fields = {
  text: document.querySelector("#text"),
  id: document.querySelector("#id"),
  script: document.querySelector("#script"),
  group: document.querySelector("#group"),
};
const table = document.querySelector("#matches");
const statusLine = document.querySelector("#status");
const moreButton = document.querySelector("#more");

const groups = new Map(Object.entries(data.groups).map(([name, rows]) => [name, new Set(rows)]));
const numberColumns = [
  { heading: "Id", values: data.ids },
  { heading: "Count", values: data.counts },
  { heading: "Other id", values: data.otherIds },
].filter((column) => column.values);

let matches = [];

// An entry's text only ever reaches the page through textContent.
function addElement(parent, tag, text, className = "") {
  const element = document.createElement(tag);
  element.textContent = text;
  element.className = className;
  parent.append(element);
  return element;
}

function findMatches() {
  const text = fields.text.value;
  const id = fields.id.value.trim();
  const script = fields.script.value;
  const group = groups.get(fields.group.value);
  const exact = [];
  const others = [];
  for (let row = 0; row < data.ids.length; row++) {
    if (!(data.impliedSpace + data.texts[row]).includes(text)) continue;
    if (id && data.ids[row] !== Number(id)) continue;
    if (script && data.scriptNames[data.scripts[row]] !== script) continue;
    if (group && !group.has(row)) continue;
    (data.texts[row] === text ? exact : others).push(row);
  }
  return exact.concat(others);
}

function addRow(row) {
  const line = table.tBodies[0].insertRow();
  for (const column of numberColumns) addElement(line, "td", column.values[row] ?? "-", "number");
  const cell = addElement(line, "td", "", "token");
  addElement(cell, "bdi", data.shown[row] ?? data.texts[row].replaceAll(" ", "·"));
  const script = data.scriptNames[data.scripts[row]];
  const labels = [...groups.keys()].filter((name) => groups.get(name).has(row));
  if (script && script !== "none") labels.unshift(script);
  addElement(cell, "small", labels.join(", "));
}

function showMore() {
  const body = table.tBodies[0];
  matches.slice(body.rows.length, body.rows.length + ROWS_AT_A_TIME).forEach(addRow);
  const isWhole = body.rows.length === matches.length;
  const found = `${matches.length.toLocaleString("en")} ${matches.length === 1 ? "entry" : "entries"} found`;
  statusLine.textContent = isWhole ? `${found}.` : `${found}, of which ${body.rows.length} are shown.`;
  moreButton.hidden = isWhole;
  table.hidden = matches.length === 0;
}

function search() {
  const isAsked = Object.values(fields).some((field) => field.value);
  matches = isAsked ? findMatches() : [];
  table.tBodies[0].replaceChildren();
  showMore();
  if (!isAsked) statusLine.textContent = "Text is found anywhere in an entry, exactly as it is typed, spaces too.";
}

function unfoldForPrint() {
  for (const folded of document.querySelectorAll("details[data-printed]")) folded.open = true;
}

for (const column of numberColumns) addElement(table.tHead.rows[0], "th", column.heading, "number");
addElement(table.tHead.rows[0], "th", "Entry");
for (const name of data.scriptNames.filter(Boolean)) addElement(fields.script, "option", name);
for (const name of groups.keys()) addElement(fields.group, "option", name);
for (const field of Object.values(fields)) field.addEventListener("input", search);
moreButton.addEventListener("click", showMore);
window.addEventListener("beforeprint", unfoldForPrint);
document.querySelector("#search").hidden = false;
search();
