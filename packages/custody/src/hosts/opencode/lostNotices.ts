// A session is promised a notice of each terminal's ending, and a host that is killed sends none. So the notices for
// that case are stored ahead of time, and the next host in the project sends them.
import { Effect, Option, Schema, type Scope, Semaphore } from "../../effect.ts"
import { brief, labelOf, messageAbout, stateOf } from "../../agent/describe.ts"
import type { AwaitedEnding } from "../../agent/notices.ts"
import type { JobInfo } from "../../model/Result.ts"
import { isWriterAlive, makeWriter } from "../../output/log/writers.ts"
import type { OpenCode } from "./host.ts"

/** It is stored under `notices:"DIRECTORY":WRITER`, with the folder as JSON. A later release must still read it. */
const Stored = Schema.Array(
  Schema.Struct({ id: Schema.String, sessionID: Schema.String, text: Schema.String, description: Schema.String }),
)

const noticeOf = ({ info, session }: AwaitedEnding): (typeof Stored.Type)[number] => {
  const what =
    info.status === "running"
      ? "was stopped, because OpenCode ended or its plugin stayed away. Start it again if needed"
      : `${stateOf(info)}, and its output went when OpenCode ended`
  const quoted = { Command: brief(info.command), Folder: brief(info.cwd) }
  return {
    id: info.id,
    sessionID: session,
    text: messageAbout(info, `Terminal ${labelOf(info)} ${what}.`, quoted),
    description: `Terminal ${labelOf(info)} was lost`,
  }
}

/** Replaces what is stored. The endings are read when its turn comes, so that old ones never replace newer ones. */
export type StoreNotices = (awaited: Effect.Effect<ReadonlyArray<AwaitedEnding>>) => Effect.Effect<void>

/** Sends the notices that dead hosts have left, but not for the terminals that have been taken over from them. */
export const openLostNotices = Effect.fnUntraced(function* (
  { storage, session, location }: OpenCode,
  takenOver: ReadonlyArray<JobInfo>,
): Effect.fn.Return<StoreNotices, never, Scope.Scope> {
  const prefix = `notices:${JSON.stringify(location.directory)}:`
  const own = prefix + (yield* makeWriter)
  yield* Effect.gen(function* () {
    for (const { key, value } of (yield* storage.scan({ prefix })).entries) {
      const writer = key.slice(prefix.length)
      // A process has one writer for a directory at a time.
      if (!writer.startsWith(`${process.pid}-`) && isWriterAlive(writer)) continue
      for (const { id, ...notice } of Option.getOrElse(Schema.decodeUnknownOption(Stored)(value), () => [])) {
        if (!takenOver.some((info) => info.id === id))
          yield* Effect.ignore(session.synthetic({ ...notice, resume: false }))
      }
      yield* storage.remove(key)
    }
  }).pipe(Effect.ignoreCause({ log: "Warn" }))

  const lock = Semaphore.makeUnsafe(1)
  let stored = "[]"
  return (awaited) =>
    Effect.gen(function* () {
      const notices = (yield* awaited).map(noticeOf)
      if (JSON.stringify(notices) === stored) return
      yield* notices.length === 0 ? storage.remove(own) : storage.set(own, notices)
      stored = JSON.stringify(notices)
    }).pipe(Effect.uninterruptible, lock.withPermits(1), Effect.catchDefect(Effect.logWarning))
})
