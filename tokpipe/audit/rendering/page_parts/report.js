const picker = document.querySelector("#picker");

function showTokenizer() {
  for (const part of document.querySelectorAll("[data-tokenizer]")) part.hidden = part.dataset.tokenizer !== picker.value;
}

function sortBy(header) {
  const column = header.cellIndex, body = header.closest("table").tBodies[0];
  const first = column ? "descending" : "ascending", other = column ? "ascending" : "descending";
  const order = header.getAttribute("aria-sort") === first ? other : first, sign = order === "ascending" ? 1 : -1;
  const figure = (cell) => ("unsorted" in cell.dataset ? NaN : parseFloat(cell.textContent.replace(/[~,<>]/g, "")));
  const number = (row) => figure(row.cells[column]);
  const rows = [...body.rows].sort((a, b) =>
    column
      ? isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b))
      : sign * a.cells[0].textContent.localeCompare(b.cells[0].textContent));
  for (const cell of header.parentNode.cells) cell.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", order);
  body.append(...rows);
}

// A closed fold is not printed, and a dataset's tables should be.
addEventListener("beforeprint", () => document.querySelectorAll("details.dataset").forEach((fold) => (fold.open = true)));

if (picker) {
  picker.closest("nav").hidden = false;
  picker.addEventListener("change", showTokenizer);
  showTokenizer();
}
for (const button of document.querySelectorAll("th button")) button.addEventListener("click", () => sortBy(button.parentNode));
