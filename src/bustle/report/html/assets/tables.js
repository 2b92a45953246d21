const collator = new Intl.Collator("en", { numeric: true });

// Names sort from A, figures from the highest, and cells without a figure always come last.
function sortBy(table, header) {
  const isName = header.classList.contains("name");
  const ascending = header.ariaSort ? header.ariaSort === "descending" : isName;
  for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
  header.ariaSort = ascending ? "ascending" : "descending";

  const sign = ascending ? 1 : -1;
  const rows = [...table.tBodies[0].rows].map((row) => {
    const text = row.cells[header.cellIndex].textContent;
    return { row, text, number: isName ? NaN : parseFloat(text.replaceAll(",", "")) };
  });
  rows.sort(
    (a, b) =>
      isNaN(a.number) - isNaN(b.number) ||
      sign * (isNaN(a.number) ? collator.compare(a.text, b.text) : a.number - b.number),
  );
  table.tBodies[0].append(...rows.map(({ row }) => row));
}

function enliven(table) {
  for (const header of table.tHead.rows[0].cells) header.onclick = () => sortBy(table, header);
  const rows = [...table.tBodies[0].rows];
  if (rows.length > 15) {
    const box = filterBox(`${count(rows.length)} rows`, (matches) => {
      for (const row of rows) row.hidden = !matches([...row.cells].map((cell) => cell.textContent).join(" "));
    });
    table.closest("section").querySelector("h2").after(box);
  }
}

async function copyLatex(button) {
  try {
    await navigator.clipboard.writeText(button.dataset.latex);
    button.textContent = "Copied";
  } catch {
    button.textContent = "The browser refused";
  }
  setTimeout(() => (button.textContent = "Copy LaTeX"), 1500);
}
