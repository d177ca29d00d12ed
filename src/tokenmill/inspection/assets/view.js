// Shows a token's title at once and on focus too, and outlines the same characters in every panel.
if (!window.tokenmillViews) {
  window.tokenmillViews = true; // one set of listeners serves all the views of a notebook

  const spanOf = (element) => (element.dataset.span || "0 0").split(" ").map(Number);

  const clear = () => {
    for (const lit of document.querySelectorAll(".tm-lit")) lit.classList.remove("tm-lit");
    for (const tip of document.querySelectorAll(".tm-tip")) tip.hidden = true;
  };

  const point = (event) => {
    const token = event.target.closest?.(".tm-view :is([title], [data-tip])");
    clear();
    if (!token) return;
    token.dataset.tip ??= token.title;
    token.removeAttribute("title");

    const view = token.closest(".tm-view");
    const [start, end] = spanOf(token);
    for (const other of view.querySelectorAll("[data-span]")) {
      const [from, to] = spanOf(other);
      if (from < end && start < to) other.classList.add("tm-lit");
    }

    const tip = view.querySelector(".tm-tip");
    tip.textContent = token.dataset.tip;
    tip.hidden = false;
    const frame = view.getBoundingClientRect();
    const box = token.getBoundingClientRect();
    const below = box.bottom - frame.top + 6;
    const above = box.top - frame.top - tip.offsetHeight - 6;
    tip.style.left = `${Math.max(0, Math.min(box.left - frame.left, frame.width - tip.offsetWidth))}px`;
    tip.style.top = `${below + tip.offsetHeight > frame.height && above >= 0 ? above : below}px`;
  };

  document.addEventListener("mouseover", point);
  document.addEventListener("focusin", point);
  document.addEventListener("focusout", clear);
  document.addEventListener("keydown", (event) => event.key === "Escape" && clear());
}
