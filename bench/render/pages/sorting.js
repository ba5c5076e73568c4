for (const button of document.querySelectorAll(".board button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement;
    const body = heading.closest("table").tBodies[0];
    const was = heading.getAttribute("aria-sort");
    const rising = was ? was === "descending" : "rising" in button.dataset;
    const key = (row) => row.cells[heading.cellIndex].dataset.value;
    const compare = (a, b) =>
      isNaN(a) || isNaN(b) ? a.localeCompare(b, undefined, { numeric: true }) : a - b;
    // Rows without a value stay at the bottom.
    const order = (a, b) => !a - !b || (rising ? compare(a, b) : compare(b, a));
    body.append(...[...body.rows].sort((a, b) => order(key(a), key(b))));
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
  });
}
