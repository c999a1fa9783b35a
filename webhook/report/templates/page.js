"use strict";
// Searches, sorts and opens the list of workloads. Without it, the whole list is shown open.
(() => {
  const list = document.getElementById("list");
  if (!list) return;
  const PAGE = 20;
  const [search, team, cause, more, count] = ["search", "team", "cause", "more", "count"].map(
    (id) => document.getElementById(id),
  );
  const rows = [...list.tBodies].map((element) => ({
    ...element.dataset,
    element,
    words: element.dataset.words.toLowerCase(),
  }));
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  let room = PAGE;

  function show() {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = rows.filter(
      (row) =>
        (!team.value || row.team === team.value) &&
        (!cause.value || row.causes.split(" ").includes(cause.value)) &&
        words.every((word) => row.words.includes(word)),
    );
    const shown = found.slice(0, room).map((row) => row.element);
    for (const element of shown) element.hidden = false;
    // The head stays where it is, so that its buttons keep the focus.
    while (list.tHead.nextSibling) list.lastChild.remove();
    list.append(...shown);
    more.hidden = shown.length === found.length;
    count.textContent = found.length
      ? `Showing ${shown.length.toLocaleString("en")} of ${found.length.toLocaleString("en")}.`
      : "No workload matches.";
    for (const share of document.querySelectorAll(".share")) {
      share.hidden = share.dataset.team !== team.value;
    }
  }

  function showFromTop() {
    room = PAGE;
    show();
  }

  function open(element, isOpen) {
    const unread = element.querySelector("noscript");
    // This is the page's own markup, in which every name has been escaped.
    if (unread) unread.outerHTML = unread.textContent;
    element.querySelector(".detail").hidden = !isOpen;
    element.querySelector("button").setAttribute("aria-expanded", isOpen);
  }

  function sortBy(button) {
    const key = button.dataset.sort;
    const header = button.parentElement;
    const rising = header.ariaSort ? header.ariaSort === "descending" : key === "name";
    for (const each of list.tHead.rows[0].cells) each.ariaSort = null;
    header.ariaSort = rising ? "ascending" : "descending";
    const compare = key === "name" ? (a, b) => byName(a.name, b.name) : (a, b) => a[key] - b[key];
    rows.sort((a, b) => (rising ? compare(a, b) : compare(b, a)));
    showFromTop();
  }

  function followLink() {
    const link = location.hash.slice(1);
    const row = rows.find((each) => each.element.id === link);
    const filters = link.split("&");
    if (!row && !/^(team|cause)\//.test(link)) return;
    for (const select of [team, cause]) {
      select.value = [...select.options].find((each) => filters.includes(each.value))?.value ?? "";
    }
    search.value = "";
    if (row && rows.indexOf(row) >= room) rows.unshift(...rows.splice(rows.indexOf(row), 1));
    show();
    if (row) open(row.element, true);
    (row?.element.querySelector("button") ?? team).focus({ preventScroll: true });
    (row?.element ?? document.getElementById("workloads")).scrollIntoView();
  }

  list.addEventListener("click", ({ target }) => {
    if (target.dataset.sort) return sortBy(target);
    const element = target.closest("tbody");
    if (element && !target.closest(".detail")) open(element, element.querySelector(".detail").hidden);
  });
  search.addEventListener("input", showFromTop);
  search.form.addEventListener("submit", (event) => event.preventDefault());
  for (const select of [team, cause]) {
    select.addEventListener("change", () => {
      const link = [team.value, cause.value].filter(Boolean).join("&") || "workloads";
      history.replaceState(null, "", `#${link}`);
      showFromTop();
    });
  }
  more.addEventListener("click", () => {
    const next = room;
    room += 5 * PAGE;
    show();
    list.tBodies[next].querySelector("button").focus();
  });
  addEventListener("hashchange", followLink);
  // A link to where the page already is changes no hash.
  addEventListener("click", ({ target }) => target.hash === location.hash && followLink());
  show();
  followLink();
})();
