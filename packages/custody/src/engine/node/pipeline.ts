// A pipeline's stages are spawned one by one, each with a family of its own, and then presented as one.
import { type Array as Arr, Effect, Predicate, type Scope } from "effect"
import { linkProc } from "../procfs.ts"
import { attempt } from "../../model/attempt.ts"
import { isShortage } from "../descriptorLimit.ts"
import type { SpawnError, Unavailable } from "../../model/errors.ts"
import type { Descriptor, Pipes, Spec } from "../Engine.ts"
import type { HeldPipe } from "../files/kernelPipe.ts"
import { spawnError } from "../locate.ts"
import { noPipeline } from "../stages.ts"
import type { Child } from "./Child.ts"
import type { InputEnd, OutputEnd } from "../pipes/streams.ts"
import { pipeInput, pipeOutput } from "../pipes/descriptors.ts"
import type { Family } from "./Family.ts"
import type { MakePipe } from "./makePipe.ts"
import { giveToUser } from "../users.ts"

export interface Plumbing {
  /** The descriptors of the stage with this index. */
  readonly ioOf: (stage: number) => Pipes
  /** Takes over the host's ends, and joins the stages that were spawned. The scope closes all other ends. */
  readonly join: (children: Arr.NonEmptyReadonlyArray<Child>) => Child
}

/** Makes the pipes between the stages, and those between the pipeline and the host. */
export const plumb = Effect.fnUntraced(function* (
  spec: Spec,
  io: Pipes,
  makePipe: MakePipe,
): Effect.fn.Return<Plumbing, SpawnError | Unavailable, Scope.Scope> {
  const failure = (cause: string): SpawnError | Unavailable =>
    isShortage(cause) ? spawnError(spec, cause) : noPipeline(`without kernel pipes, and none could be made (${cause})`)
  const need = (nonBlocking?: "read" | "write"): Effect.Effect<HeldPipe, SpawnError | Unavailable, Scope.Scope> =>
    Effect.filterOrFail(Effect.mapError(makePipe(nonBlocking), failure), Predicate.isNotUndefined, () =>
      noPipeline("without kernel pipes, and none could be made"),
    )
  const outer = new Map<number, HeldPipe>()
  for (const [fd, kind] of io.fds.entries()) {
    if (kind === "input" || kind === "output") outer.set(fd, yield* need(kind === "input" ? "write" : "read"))
  }
  const joints = yield* Effect.replicateEffect(need(), spec.pipeTo?.length ?? 0)
  for (const { read } of [...outer.values(), ...joints]) giveToUser(read.descriptor() ?? -1, spec)

  const outerEnd = (fd: number): Descriptor => {
    const kind = io.fds[fd] ?? "ignore"
    if (kind === "stdout") return outerEnd(1)
    return outer.get(fd)?.[kind === "input" ? "read" : "write"].descriptor() ?? kind
  }

  return {
    ioOf: (stage) => ({
      ...io,
      fds: [
        joints[stage - 1]?.read.descriptor() ?? outerEnd(0),
        joints[stage]?.write.descriptor() ?? outerEnd(1),
        outerEnd(2),
      ],
    }),
    join: (children) => {
      const inputs = new Map<number, InputEnd>()
      const outputs = new Map<number, OutputEnd>()
      const input = outer.has(0)
        ? attempt(() => linkProc(`self/fd/${outer.get(0)?.read.descriptor()}`))
        : children[0].input
      for (const [fd, { read, write, onClosed }] of outer) {
        if (io.fds[fd] === "input") inputs.set(fd, pipeInput(write.take(), onClosed))
        else
          outputs.set(
            fd,
            pipeOutput(read.take(), () => {}),
          )
      }
      const parts = [...children, ...inputs.values(), ...outputs.values()]
      return {
        ...children[0],
        inputs,
        outputs,
        input,
        setRef: (ref) => parts.forEach((part) => part.setRef(ref)),
        close: () => parts.forEach((part) => part.close()),
      }
    },
  }
})

/** The families of all stages, as one. */
export const joinFamilies = (families: ReadonlyArray<Family>): Family => ({
  members: async () => (await Promise.all(families.map((one) => one.members()))).flat(),
  signal: async (signal, target) => {
    // The last stage comes first, for systems on which the pipes cannot be held: a reader must not outlive its input.
    const deliveries = await Promise.all(families.toReversed().map((one) => one.signal(signal, target)))
    return { leader: deliveries.some(({ leader }) => leader), failures: deliveries.flatMap(({ failures }) => failures) }
  },
  release: async (pids, keep) => void (await Promise.all(families.map((one) => one.release(pids, keep)))),
  setHeld: (held) => families.forEach((one) => one.setHeld(held)),
  forget: () => families.forEach((one) => one.forget()),
})
