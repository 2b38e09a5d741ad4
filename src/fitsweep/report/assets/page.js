// Behaviour that every page shares: tables, line breaking, copy buttons, contents and printing.
(() => {
  "use strict";

  const MIN_FONT_SCALE = 0.88; // a table that needs a smaller font to fit scrolls instead
  const MAX_PINNED_FRACTION = 0.7; // of a table's visible width

  function enableSorting(figure) {
    const headers = [...figure.querySelectorAll("th")];
    const body = figure.querySelector("tbody"), link = figure.querySelector("a[download]");
    const rows = [...body.rows], url = link.href, dataStart = url.indexOf(",") + 1;
    const collator = new Intl.Collator("en", { numeric: true });

    function sortByColumn(header, column) {
      const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      // The displayed cells are rounded, so numbers are sorted by the download's exact values.
      const [csvHeader, ...records] = decodeURIComponent(url.slice(dataStart)).match(/(?:"[^"]*"|[^"])*?\r\n/g);
      const values = records.map((record) =>
        parseFloat(record.replace(/"[^"]*"/g, "").split(",")[column].replace("inf", "Infinity")));
      const getText = (index) => rows[index].cells[column].textContent;
      // Missing values come last in both directions.
      const compareRows = header.classList.contains("text")
        ? (a, b) => sign * collator.compare(getText(a), getText(b))
        : (a, b) => isNaN(values[a]) - isNaN(values[b]) || sign * (values[a] - values[b]) || 0;
      const order = [...rows.keys()].sort(compareRows);
      body.replaceChildren(...order.map((index) => rows[index]));
      link.href = url.slice(0, dataStart) + encodeURIComponent(csvHeader + order.map((index) => records[index]).join(""));
      body.closest(".scroll").scrollTop = 0;
      for (const other of headers) other.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    }

    headers.forEach((header, column) => header.addEventListener("click", () => sortByColumn(header, column)));
  }

  // For a table that is wider than `container`: pin its key columns and fade its clipped ones.
  function enableHorizontalScrolling(container) {
    const table = container.querySelector("table"), headers = [...table.rows[0].cells];
    const hint = Object.assign(document.createElement("p"), { className: "scroll-hint" });
    container.after(hint);
    const getCells = (header) => [...table.rows].map((row) => row.cells[header.cellIndex]);
    const isPinned = (header) => header.classList.contains("pinned");

    function shrinkToFit() {
      table.style.removeProperty("--font-scale");
      const scale = container.clientWidth / table.offsetWidth;
      if (scale < 1 && scale >= MIN_FONT_SCALE) table.style.setProperty("--font-scale", scale - 0.01);
    }

    function pinKeyColumns() {
      let offset = 0;
      for (const header of headers.filter((header) => "key" in header.dataset)) {
        const { width } = header.getBoundingClientRect();
        const fits = offset + width <= MAX_PINNED_FRACTION * container.clientWidth;
        for (const cell of getCells(header)) {
          cell.classList.toggle("pinned", fits);
          cell.style.left = fits ? `${offset}px` : "";
        }
        if (fits) offset += width;
      }
    }

    // A clipped 249 would read as 24, so a column whose text is partly hidden is faded.
    function fadeClippedColumns() {
      const { left } = container.getBoundingClientRect(), right = left + container.clientWidth;
      const padding = parseFloat(getComputedStyle(table.rows[1]?.cells[0] ?? table).paddingRight) + 1;
      const pinnedBoxes = headers.filter(isPinned).map((header) => header.getBoundingClientRect());
      const clipped = headers.filter((header) => {
        const box = header.getBoundingClientRect(), start = box.left + padding, end = box.right - padding;
        const isCovered = !isPinned(header) && pinnedBoxes.some((other) => other.left < end && start < other.right);
        return box.width < container.clientWidth && (start < left || end > right || isCovered);
      });
      for (const header of headers) {
        if (clipped.includes(header) === header.classList.contains("clipped")) continue;
        for (const cell of getCells(header)) cell.classList.toggle("clipped");
      }
      const count = clipped.length;
      hint.textContent = count ? `Scroll sideways for ${count} more column${count > 1 ? "s" : ""} ↔` : "";
    }

    container.addEventListener("scroll", fadeClippedColumns);
    new ResizeObserver(() => requestAnimationFrame(() => {
      if (!container.checkVisibility()) return;
      shrinkToFit();
      pinKeyColumns();
      fadeClippedColumns();
    })).observe(container);
  }

  // Otherwise a line could break after the "e-" of 2.87e-5, or anywhere in a long formula.
  function preventBreaksInNumbers(element) {
    for (const text of [...element.childNodes].filter((node) => node instanceof Text)) {
      const tokens = text.data.split(/(N = [\d,]+|\bp = \S+|-?\d[\d.]*e[-+]\d+|-?\d+\.\d+)/i);
      text.replaceWith(...tokens.map((token, index) => index % 2
        ? Object.assign(document.createElement("span"), { className: "nowrap", textContent: token })
        : token));
    }
  }

  // If the browser denies access to the clipboard, the text stays selected.
  function enableCopying(button) {
    const code = button.nextElementSibling, label = button.textContent;
    button.addEventListener("click", async () => {
      getSelection().selectAllChildren(code);
      const isCopied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
      button.textContent = isCopied ? "Copied" : "Selected: copy it manually";
    });
    button.addEventListener("blur", () => { button.textContent = label; });
  }

  // Highlight the last entry whose target starts above a threshold near the top of the viewport.
  // The final targets never reach it, so it moves down over the page's last screen.
  function enableContents(contents) {
    const links = [...contents.querySelectorAll("a")];
    const targets = links.map((link) => document.getElementById(decodeURIComponent(link.hash.slice(1))));
    function highlightCurrentEntry() {
      const remainingScroll = document.documentElement.scrollHeight - innerHeight - scrollY;
      const threshold = innerHeight / 8 + Math.max(Math.min(scrollY, innerHeight * 7 / 8 - remainingScroll), 0);
      const current = targets.findLast((target) => target.getBoundingClientRect().top < threshold) ?? targets[0];
      links.forEach((link, index) => link.setAttribute("aria-current", targets[index] === current));
    }
    addEventListener("scroll", highlightCurrentEntry);
    highlightCurrentEntry();
    contents.addEventListener("click", () => contents.togglePopover(false));
  }

  function expandDetailsForPrinting() {
    const collapsed = [...document.querySelectorAll("details:not([open])")];
    const setOpen = (open) => collapsed.forEach((details) => { details.open = open; });
    setOpen(true);
    addEventListener("afterprint", () => setOpen(false), { once: true });
  }

  document.querySelectorAll("main :is(p, li, pre, strong, figcaption span, td.text, td a)").forEach(preventBreaksInNumbers);
  document.querySelectorAll("figure.table").forEach(enableSorting);
  document.querySelectorAll(".scroll").forEach(enableHorizontalScrolling);
  document.querySelectorAll("button.copy").forEach(enableCopying);
  document.querySelectorAll("body > nav").forEach(enableContents);
  addEventListener("beforeprint", expandDetailsForPrinting);
})();
