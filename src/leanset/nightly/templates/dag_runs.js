// Adds what Airflow knows about each table. The browser asks the REST API with the user's own
// login, so Airflow decides which runs and logs they see.
const AIRFLOW = document.documentElement.dataset.airflow;
const WORST_FIRST = ["broken", "retrying", "running", "failed", "refused", "paused", "published", "waiting"];
const BUSY_SECONDS = 5, IDLE_SECONDS = 30;

// Resolves to null for what does not exist, or what the user may not read.
async function get(path) {
  const response = await fetch(`${AIRFLOW}api/v2/${path}`, { headers: { Accept: "application/json" } });
  if (response.status === 403 || response.status === 404) return null;
  if (response.status === 401) throw new Error("your login has ended, so reload the page");
  if (!response.ok) throw new Error(`its API answered ${response.status}`);
  return response.json();
}

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

function link(text, path) {
  const made = element("a", { href: AIRFLOW + path }, text);
  made.dataset.inAirflow = "";
  return made;
}

const notice = (tone, title, ...rest) =>
  element("p", { className: `notice ${tone}` }, element("b", {}, title), " ", ...rest);

function fromNow(time) {
  const minutes = (new Date(time) - Date.now()) / 60000, size = Math.abs(minutes);
  const [unit, length] = size < 90 ? ["minute", 1] : size < 2880 ? ["hour", 60] : ["day", 1440];
  return size < 1 ? "just now" : new Intl.RelativeTimeFormat("en").format(Math.round(minutes / length), unit);
}

const runPath = (run, runs) => `dags/${run.dag_id}/${runs}/${encodeURIComponent(run.dag_run_id)}`;
const runLink = (run) => link("Open the DAG run", runPath(run, "runs"));
const logLink = (task) =>
  link("Read the log", `${runPath(task, "runs")}/tasks/${task.task_id}${task.map_index < 0 ? "" : `/mapped/${task.map_index}`}`);

async function tasksOf(run) {
  return (await get(`${runPath(run, "dagRuns")}/taskInstances?limit=100`))?.task_instances ?? [];
}

const causes = new Map();

// The exception with which a try ended. A log can be long, so each is read once.
async function causeOf(task) {
  const path = `${runPath(task, "dagRuns")}/taskInstances/${task.task_id}/logs/${task.try_number}?map_index=${task.map_index}&full_content=true`;
  if (!causes.has(path)) {
    const lines = (await get(path).catch(() => null))?.content ?? [];
    causes.set(path, lines.findLast((line) => line.error_detail?.length)?.error_detail[0].exc_value);
  }
  return causes.get(path)?.slice(0, 1000) || "No cause could be read from its log.";
}

async function failure(run, section) {
  const task = (await tasksOf(run)).find((task) => task.state === "failed");
  const when = fromNow(run.end_date);
  if (!task) return { health: "failed", notice: notice("bad", `A run of ${run.dag_id} failed ${when}.`, runLink(run)) };
  const cause = await causeOf(task), links = [logLink(task), " ", runLink(run)];
  if (section.querySelector(".cause")?.textContent === cause) {
    return { notice: element("p", {}, `That failed the task ${task.task_id} ${when}. `, ...links) };
  }
  return { health: "failed", notice: notice("bad", `The task ${task.task_id} failed ${when}:`, cause, " ", ...links) };
}

async function progress(run, doing) {
  const tasks = await tasksOf(run), named = (...states) => tasks.filter((task) => states.includes(task.state));
  const [retried] = named("up_for_retry");
  if (retried) {
    const title = `Try ${retried.try_number} of ${retried.task_id} failed, and it will be tried again:`;
    return { health: "retrying", notice: notice("warning", title, await causeOf(retried), " ", logLink(retried)) };
  }
  const done = named("success", "skipped").length;
  const stage = named("running", "queued", "scheduled").map((task) => task.task_id).sort().join(", ");
  const text = `${stage || "between tasks"}. Started ${fromNow(run.start_date)}; ${done} of ${tasks.length} tasks are done. `;
  const bar = element("progress", { max: tasks.length || 1, value: done });
  return { health: "running", notice: notice("busy", `${doing}:`, text, runLink(run), bar) };
}

async function stateOf(id, doing, section) {
  const [dag, listed] = await Promise.all([get(`dags/${id}`), get(`dags/${id}/dagRuns?order_by=-id&limit=25`)]);
  const runs = listed?.dag_runs ?? [], findings = [];
  const ended = runs.filter((run) => run.end_date).sort((a, b) => new Date(b.end_date) - new Date(a.end_date))[0];
  const running = runs.find((run) => run.state === "running"), queued = runs.find((run) => run.state === "queued");
  if (dag?.is_stale) return { findings };
  if (ended?.state === "failed") findings.push(await failure(ended, section));
  if (dag?.is_paused && section.dataset.health !== "broken") {
    findings.push({ health: "paused", notice: notice("warning", `${id} is paused,`, "so none of its tasks will start. ", link("Switch it on", `dags/${id}`)) });
  } else if (running) {
    findings.push(await progress(running, doing));
  } else if (queued) {
    findings.push({ health: "running", notice: notice("busy", "A run is queued.", runLink(queued)) });
  }
  return { findings, ended: ended?.end_date, next: dag?.is_paused ? null : dag?.next_dagrun_run_after };
}

async function show(section) {
  const [reduce, train] = await Promise.all([
    stateOf(section.dataset.reduce, "Choosing rows", section),
    stateOf(section.dataset.train, "Judging the subset", section),
  ]);
  const findings = [...reduce.findings, ...train.findings];
  const found = [section.dataset.health, ...findings.map((finding) => finding.health)];
  const health = WORST_FIRST.find((name) => found.includes(name));
  for (const badge of document.querySelectorAll(`#${section.id} .health, [href="#${section.id}"] .health`)) {
    badge.textContent = badge.dataset.health = health;
  }
  const times = [reduce.ended && `last run ${fromNow(reduce.ended)}`, reduce.next && `next run ${fromNow(reduce.next)}`];
  section.querySelector(".next").textContent = times.filter(Boolean).join(", ");
  replace(section.querySelector(".live"), findings.map((finding) => finding.notice));
  return { busy: health === "running", judged: train.ended };
}

// Unchanged text stays in place, so that it can be selected.
function replace(box, notices) {
  if (box.innerHTML !== notices.map((made) => made.outerHTML).join("")) box.replaceChildren(...notices);
}

const pause = (seconds) => new Promise((resume) => setTimeout(resume, 1000 * seconds));

async function watch(section) {
  let before;
  for (;;) {
    let now = before;
    try {
      if (!before || !document.hidden) now = await show(section);
    } catch (error) {
      replace(section.querySelector(".live"), [notice("warning", "Airflow's runs are not shown:", `${error.message}.`)]);
    }
    // A verdict changes what the store holds, and the server reads the store.
    if (before && now.judged !== before.judged) return location.reload();
    await pause(now?.busy || before?.busy ? BUSY_SECONDS : IDLE_SECONDS);
    before = now;
  }
}

async function watchScheduler() {
  for (;;) {
    const health = await get("monitor/health").catch(() => null);
    const down = health?.scheduler.status === "unhealthy";
    replace(document.querySelector("#scheduler"), down ? [notice("bad", "Airflow's scheduler is down,", "so no task will start.")] : []);
    await pause(IDLE_SECONDS);
  }
}

for (const time of document.querySelectorAll("time")) time.append(` (${fromNow(time.dateTime)})`);
document.querySelectorAll("section").forEach(watch);
watchScheduler();
