// Files as staff hand them over: chosen, dropped, or in dropped folders.

const CLUTTER = /^(\.|thumbs\.db$|desktop\.ini$|__macosx$)/i;
const promised = (start) => new Promise(start);

/** Gives `take` a list of `{file, name}`. A name includes the folders that the file was dropped in. */
export function acceptFiles(box, take) {
  const input = box.querySelector("input");
  input.addEventListener("change", () => {
    take([...input.files].map((file) => ({ file, name: file.name })));
    input.value = "";
  });
  box.addEventListener("dragover", () => box.classList.add("over"));
  box.addEventListener("dragleave", () => box.classList.remove("over"));
  box.addEventListener("drop", async ({ dataTransfer }) => {
    box.classList.remove("over");
    const items = [...dataTransfer.items].filter(({ kind }) => kind === "file");
    const found = items.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesUnder(entry) : { file: item.getAsFile(), name: item.getAsFile().name };
    });
    take((await Promise.all(found)).flat());
  });
}

async function filesUnder(entry) {
  if (CLUTTER.test(entry.name)) return [];
  if (entry.isFile) return [{ file: await promised(entry.file.bind(entry)), name: entry.fullPath.slice(1) }];
  const reader = entry.createReader(), entries = [];
  // A reader gives a hundred entries at a time.
  for (let some; (some = await promised(reader.readEntries.bind(reader))).length;) entries.push(...some);
  entries.sort((one, other) => one.name.localeCompare(other.name, undefined, { numeric: true }));
  return (await Promise.all(entries.map(filesUnder))).flat();
}

export function saveAsCsv(name, rows) {
  // A spreadsheet would run a cell that starts like a formula, and may split cells at a semicolon despite the quotes.
  const cell = (value) => `"${String(value ?? "").replace(/(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+\-@])/g, "'").replaceAll('"', '""')}"`;
  const text = `\ufeff${rows.map((row) => `${row.map(cell)}\r\n`).join("")}`;
  download(new Blob([text], { type: "text/csv" }), name, "csv");
}

/** The file's name gets today's date. */
export function download(blob, name, extension) {
  const href = URL.createObjectURL(blob), today = new Date().toISOString().slice(0, 10);
  Object.assign(document.createElement("a"), { href, download: `${name}-${today}.${extension}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// A file dropped beside a box would otherwise replace the page.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
