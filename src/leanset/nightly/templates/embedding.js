// Airflow shows this page in a frame. It takes Airflow's colour mode, which a report inherits.
if (window.frameElement) {
  const outer = parent.document.documentElement;
  const follow = () => { document.documentElement.style.colorScheme = outer.style.colorScheme; };
  new MutationObserver(follow).observe(outer, { attributes: true });
  follow();

  // A plain link would open a second Airflow inside the frame, so Airflow's router takes it.
  addEventListener("click", (event) => {
    const link = event.target.closest("a[data-in-airflow]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    parent.history.pushState(null, "", link.href);
    parent.dispatchEvent(new PopStateEvent("popstate"));
  });
}
