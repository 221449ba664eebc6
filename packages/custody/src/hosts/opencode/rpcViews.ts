// What the RPC shows to a client that draws terminals.
import { Effect, Option, Stream } from "effect"
import type { InvalidOptions, Refused } from "../../model/errors.ts"
import type { Job } from "../../Job.ts"
import type { JobInfo } from "../../model/Result.ts"
import type { Custody } from "./Custody.ts"
import type { FindJob } from "./findJob.ts"
import type { CustodyRpc } from "./rpc.ts"

type Output<Name extends keyof typeof CustodyRpc.methods> = (typeof CustodyRpc.methods)[Name]["output"]["Type"]

export const overviewOf = Effect.fnUntraced(function* (
  owners: ReadonlyArray<string>,
  { terminals, controls }: Custody,
  findJob: FindJob,
): Effect.fn.Return<Output<"overview">> {
  // The waits are read first, so a command that moves to the background meanwhile is in one list at least.
  const waits = (yield* controls.waiting).filter(({ session, foreground }) => foreground && owners.includes(session))
  const listed = (yield* terminals.list()).filter(({ owner }) => owner !== undefined && owners.includes(owner))
  const unlisted = waits.filter(({ job }) => !listed.some(({ id }) => id === job.id))
  const commands = yield* Effect.forEach(unlisted, ({ job }) => job.info)

  const memoryOf = ({ id }: JobInfo): Effect.Effect<number | undefined> =>
    findJob({ id }).pipe(
      Effect.flatMap((job) => job.usage),
      Effect.match({ onSuccess: ({ memory }) => memory, onFailure: () => undefined }),
    )
  const jobs = yield* Effect.forEach([...listed, ...commands], (info) =>
    Effect.map(info.status === "running" ? memoryOf(info) : Effect.undefined, (memory) => ({
      ...info,
      ...(memory !== undefined && { memory }),
      foreground: commands.includes(info),
    })),
  )
  const requests = yield* Effect.forEach(yield* controls.requests, ({ job, message }) =>
    Effect.map(job.info, (info) => ({ info, message })),
  )
  return { jobs, requests }
})

/** The last lines of output. The log of a full-screen program is unreadable, so it gives its whole screen. */
export const tailOf = Effect.fnUntraced(function* (
  job: Job,
  lines: number,
): Effect.fn.Return<Output<"tail">, InvalidOptions | Refused> {
  const screen = (yield* job.info).pty ? yield* job.screen : undefined
  return screen?.alternate === true ? screen : yield* job.tail(lines)
})

/** Waits until there is output beyond a cursor or the job has ended, for two seconds at most. */
const untilNews = Effect.fnUntraced(function* (job: Job, after: number) {
  for (;;) {
    const { cursor, status } = yield* job.info
    if (cursor !== after || status !== "running") return
    yield* Effect.sleep("15 millis")
  }
}, Effect.timeoutOption("2 seconds"))

/**
 * The whole screen, as the bytes that draw it. Each answer stands alone, so the server keeps nothing for a viewer, a
 * flood costs no more than a screen, and the job's own emulator goes on answering the program's queries.
 */
export const screenOf = Effect.fnUntraced(function* (
  job: Job,
  after: number | undefined,
): Effect.fn.Return<Output<"screen">, Refused> {
  if (after !== undefined) yield* untilNews(job, after)
  // The cursor is taken first, so output that comes while the screen is drawn counts as news.
  const { cursor, status } = yield* job.info
  const { cols, rows } = yield* job.screen
  const drawing = Option.getOrUndefined(yield* Stream.runHead(job.attach))
  return { cols, rows, ansi: new TextDecoder().decode(drawing), cursor, ended: status !== "running" }
})
