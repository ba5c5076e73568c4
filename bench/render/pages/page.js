// Sort a table by one column, within each block of rows.
function sortBy(button) {
  const heading = button.parentElement;
  const was = heading.getAttribute("aria-sort");
  const rising = was ? was === "descending" : "rising" in button.dataset;
  const direction = rising ? 1 : -1;
  for (const body of heading.closest("table").tBodies) {
    const cells = [...body.rows]
      .filter((row) => !row.classList.contains("block"))
      .map((row) => row.cells[heading.cellIndex]);
    const text = (cell) => cell.dataset.value ?? cell.textContent;
    // A name may start with a digit, so it is a number only as a whole. A range counts by its start.
    const number = (cell) => (cell.tagName === "TH" ? Number(text(cell) || NaN) : parseFloat(text(cell)));
    const isNumber = (cell) => !isNaN(number(cell));
    const isNumeric = cells[0]?.tagName === "TH" ? cells.every(isNumber) : cells.some(isNumber);
    const isMissing = (cell) => (isNumeric ? !isNumber(cell) : !text(cell));
    const compare = (a, b) =>
      (isNumeric && number(a) - number(b)) || text(a).localeCompare(text(b), undefined, { numeric: true });
    // A cell that is empty, failed or n/a stays last in both directions.
    cells.sort((a, b) => isMissing(a) - isMissing(b) || direction * compare(a, b));
    body.append(...cells.map((cell) => cell.parentElement));
  }
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
}

// Show one of the rankings, and hide the others.
function switchTo(chosen) {
  for (const button of chosen.parentElement.children) {
    button.setAttribute("aria-pressed", button === chosen);
    document.getElementById(button.dataset.board).hidden = button !== chosen;
  }
}

// Show a score's seeds, settings and command.
function openCell(button) {
  const dialog = document.querySelector("dialog");
  const template = document.getElementById(`cell-${button.dataset.cell}`);
  dialog.firstElementChild.replaceChildren(template.content.cloneNode(true));
  dialog.showModal();
}

// Unfold the table that a link of the contents points into.
function unfold(link) {
  const target = document.getElementById(link.getAttribute("href").slice(1));
  const folded = target?.closest("details");
  if (folded) folded.open = true;
}

// A table that fits scrolls with the page, whose top edge then holds its headings.
const fitting = new ResizeObserver(() => {
  for (const box of document.querySelectorAll(".scrolling")) {
    box.classList.toggle("fits", box.firstElementChild.offsetWidth <= box.parentElement.clientWidth);
  }
});
for (const element of document.querySelectorAll("body, .scrolling > table")) fitting.observe(element);

const actions = {
  ".sortable thead button": sortBy,
  "[data-board]": switchTo,
  "[data-cell]": openCell,
  "nav a": unfold,
};
document.addEventListener("click", (event) => {
  for (const [selector, act] of Object.entries(actions)) {
    const element = event.target.closest(selector);
    if (element) act(element);
  }
});
