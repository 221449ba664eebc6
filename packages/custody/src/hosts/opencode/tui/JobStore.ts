// What the TUI knows of the jobs of the session in view, kept up to date from the server.
import { createEffect, createMemo, createSignal, onCleanup, untrack } from "solid-js"
import type { Location, Tui } from "./host.ts"
import { call, type JobRow, rpcID } from "./remote.ts"
import { isRunning } from "./describe.ts"

/** A terminal whose prompt the model has handed to the user. */
export type RequestRow = JobRow & { readonly message: string }

export interface JobStore {
  /** The session in view. */
  readonly session: () => string | undefined
  /** Its jobs and its subagents', oldest first. */
  readonly rows: () => ReadonlyArray<JobRow>
  /** The open requests of that session and its subagents. */
  readonly requests: () => ReadonlyArray<RequestRow>
  /** The open requests of every session in the directories that have been in view. */
  readonly allRequests: () => ReadonlyArray<RequestRow>
  readonly requestOf: (row: JobRow) => RequestRow | undefined
  /** The job's most recent state. */
  readonly latest: (row: JobRow) => JobRow
}

/** No event tells of a change in ports or memory, so these are fetched this often while a job runs. */
const refreshMs = 2000

/** The store lasts as long as the view that makes it. */
export const makeJobStore = (tui: Tui): JobStore => {
  const sessions = tui.data.session
  const session = createMemo(() => tui.ui.router.current().sessionID)
  const isInView = (id: string | undefined): boolean =>
    id !== undefined && (id === session() || isInView(sessions.get(id)?.parentID))
  const owners = createMemo(() => {
    const id = session()
    return id === undefined ? [] : [...new Set([id, ...sessions.family(id)])].filter(isInView)
  })

  const [state, setState] = createSignal<{ rows: Array<JobRow>; requests: Array<RequestRow> }>({
    rows: [],
    requests: [],
  })
  const rows = createMemo(() => state().rows.filter(({ owner }) => isInView(owner)))

  // A directory in which the plugin is not loaded, or whose server is away, has nothing to show.
  const fetchFrom = async (location: Location): Promise<ReturnType<typeof state>> => {
    const nothing = { jobs: [], requests: [] }
    const { jobs, requests } = await call(tui, location, "overview", { owners: owners() }).catch(() => nothing)
    return {
      rows: jobs.map((job) => ({ owner: "", ...job, location })),
      requests: requests.map(({ info, message }) => ({ owner: "", ...info, location, message })),
    }
  }

  const directories = new Set<string>()
  let isFetching = false
  let isStale = false
  /** One fetch runs at a time, so an old answer never replaces a newer one. */
  const refresh = async (): Promise<void> => {
    isStale = true
    if (isFetching) return
    for (isFetching = true; isStale;) {
      isStale = false
      const parts = await Promise.all([...directories].map((directory) => fetchFrom({ directory })))
      setState({ rows: parts.flatMap(({ rows }) => rows), requests: parts.flatMap(({ requests }) => requests) })
    }
    isFetching = false
  }

  createEffect(() => {
    for (const { location } of owners().flatMap((id) => sessions.get(id) ?? [])) directories.add(location.directory)
    void untrack(refresh)
  })
  for (const event of [`rpc.${rpcID}.changed`, `rpc.${rpcID}.waiting`, "server.connected"]) {
    onCleanup(tui.data.on(event, () => void refresh()))
  }
  const timer = setInterval(() => rows().some(isRunning) && void refresh(), refreshMs)
  onCleanup(() => clearInterval(timer))

  return {
    session,
    rows,
    requests: createMemo(() => state().requests.filter(({ owner }) => isInView(owner))),
    allRequests: () => state().requests,
    requestOf: (row) => state().requests.find(({ id }) => id === row.id),
    // A foreground command is listed only while it runs.
    latest: (row) =>
      rows().find(({ id }) => id === row.id) ?? (row.foreground === true ? { ...row, status: "exited" } : row),
  }
}
