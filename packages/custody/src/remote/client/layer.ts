// Checks the options, and makes the services, of `Remote.layer`.
import { resolve } from "node:path"
import { Effect, Layer, Schema, type Scope } from "../../effect.ts"
import type { InvalidOptions, Unavailable } from "../../model/errors.ts"
import { resolveFromHost } from "../../command/environment.ts"
import { defaultsOf } from "../../command/planFor.ts"
import { Jobs, jobTable } from "../../Jobs.ts"
import { type Services, servicesOn } from "../../layer.ts"
import { limitsFrom } from "../../model/limits.ts"
import { LayerOptions, pathOf } from "../../model/options.ts"
import * as Is from "../../model/validate.ts"
import { defaultLogFolder } from "../../output/log/logFolder.ts"
import { notOnWindows } from "../sockets/folder.ts"
import type { OwnerHello, Takeover } from "../wire/handshake.ts"
import { remoteBackend } from "./backend.ts"
import { connectThrough } from "./command.ts"
import { connectToDaemon } from "./daemon.ts"
import { makeLinks } from "./Links.ts"
import { Listing } from "./Listing.ts"

const fields = {
  /** A command whose stdin and stdout reach `custody serve --stdio`, such as `ssh`. */
  command: Is.expecting<ReadonlyArray<string>>(
    "a program and its arguments",
    (input) => Array.isArray(input) && input.every(Is.isSystemString) && Boolean(input[0]),
  ),
  /** Or else the user's daemon on this machine, which is started on demand. */
  daemon: Schema.Boolean,
  /** The name under which this program finds its detached jobs again. */
  client: Is.Label,
  /** How long those outlive the client: not at all by default. It needs `client`. */
  keepFor: Is.FiniteDuration,
  /** A link that is silent for this long is lost: 20 seconds by default. */
  linkTimeout: Is.FiniteDuration,
}

type Own = Is.Options<typeof fields>

/** Where the jobs run, and all options of a local layer. */
export type Options = LayerOptions & Own

const validOwn = Is.validator("options", Is.optionsOf(fields))
const validLayer = Is.validator("options", LayerOptions)

const checkOptions = Effect.fnUntraced(function* (
  given: Options,
): Effect.fn.Return<readonly [Own, LayerOptions], InvalidOptions> {
  const { command, daemon, client, keepFor, linkTimeout, ...rest } = given ?? {}
  const own = yield* validOwn({ command, daemon, client, keepFor, linkTimeout })
  if ((command === undefined) === (daemon !== true)) return yield* Is.invalid("options", "give command or daemon: true")
  if (client === undefined && Is.toMillis(keepFor ?? 0) > 0) {
    return yield* Is.invalid("keepFor", "it needs client, the name under which to come back")
  }
  if (Is.toMillis(linkTimeout ?? 500) < 500)
    return yield* Is.invalid("linkTimeout", "expected at least 500 milliseconds")
  return [own, yield* validLayer(rest)]
})

const remoteJobs = Effect.fnUntraced(function* (
  given: Options,
  takeover: Takeover | undefined,
): Effect.fn.Return<Jobs["Service"], InvalidOptions | Unavailable, Scope.Scope> {
  const [{ command, client, keepFor = 0, linkTimeout = "20 seconds" }, layer] = yield* checkOptions(given)
  if (process.platform === "win32") return yield* notOnWindows()
  const { engine, limits: givenLimits, logDir } = layer
  const defaults = yield* defaultsOf(layer)
  const { options, secrets } = defaults
  const limits = limitsFrom(givenLimits)
  const ownLogDir = Effect.mapError(resolveFromHost(logDir ?? defaultLogFolder()), ({ message }) =>
    Is.invalid("logDir", message),
  )
  const hello: OwnerHello = {
    _tag: "Owner",
    client,
    takeover,
    keepFor: Is.toMillis(keepFor),
    linkTimeout: Is.toMillis(linkTimeout),
    engine,
    limits,
    logDir: command === undefined ? yield* ownLogDir : logDir,
    secrets: secrets.values,
  }

  const listing = new Listing()
  yield* Effect.addFinalizer(() => Effect.sync(() => listing.close()))
  const links = yield* makeLinks(
    command === undefined ? connectToDaemon(hello) : connectThrough(command, hello),
    listing,
  )
  const backend = remoteBackend(links, listing, limits.lineBytes)
  const { surroundings } = links.latest().welcome
  if (surroundings === undefined) return jobTable({ backend, defaults })
  const there = { cwd: resolve(surroundings.cwd, pathOf(options.cwd)), shell: options.shell ?? surroundings.shell }
  const inherited = Effect.map(links.working, ({ welcome }) => welcome.surroundings)
  return jobTable({ backend, defaults: { ...defaults, options: { ...options, ...there }, server: inherited } })
})

export const remoteLayer = (
  options: Options,
  takeover?: Takeover,
): Layer.Layer<Services, InvalidOptions | Unavailable> => servicesOn(Layer.effect(Jobs, remoteJobs(options, takeover)))
