// Moving along a thread's chart. A saved report runs this too.

function showMoment(slider) {
  const point = document.getElementById("points").children[slider.value];
  for (const field of document.querySelectorAll("[data-shows]")) {
    field.textContent = point.dataset[field.dataset.shows];
  }
  slider.setAttribute("aria-valuetext", `${point.dataset.when}: ${point.dataset.words}`);
  document.querySelector(".later").setAttribute("x", +slider.max ? (100 * slider.value) / slider.max : 100);
  for (const post of document.querySelectorAll("[data-position]")) {
    post.classList.toggle("not-yet", +post.dataset.position > +point.value);
  }
}

document.addEventListener("input", ({ target }) => target.id === "moment" && showMoment(target));

function followPointer(event) {
  const plot = event.target.closest?.(".plot svg");
  if (!plot || (event.type === "pointermove" && !event.buttons)) return;
  const slider = document.getElementById("moment");
  const box = plot.getBoundingClientRect();
  slider.value = Math.round(((event.clientX - box.left) / box.width) * slider.max);
  showMoment(slider);
  if (event.type === "pointerup") slider.dispatchEvent(new Event("change", { bubbles: true }));
}

for (const type of ["pointerdown", "pointermove", "pointerup"]) {
  document.addEventListener(type, followPointer);
}
