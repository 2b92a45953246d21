document.querySelectorAll("table").forEach(enliven);
for (const button of document.querySelectorAll(".copy")) button.onclick = () => copyLatex(button);

if (document.getElementById("content")) {
  const content = JSON.parse(await unpack("content"));
  showMistakes(content, document.getElementById("mistakes"));
  if (content.plots.length) {
    // The page's security policy admits this script by its hash.
    document.head.append(element("script", { textContent: await unpack("library") }));
    const sections = document.querySelectorAll("section.plot");
    content.plots.forEach((plot, index) => showPlot(content, plot, sections[index]));
  }
}
document.body.classList.add("ready");
