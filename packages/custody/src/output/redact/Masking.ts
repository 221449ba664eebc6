// Makes a job's output fit for display: it masks the secrets, and cuts the bytes only between characters.
import { Effect } from "../../effect.ts"
import type { Refused } from "../../model/errors.ts"
import type { StreamName } from "../../model/reading.ts"
import { noBytes } from "../buffers.ts"
import { firstCharacter, wholeCharacters } from "../text/boundaries.ts"
import { Redactor } from "./Redactor.ts"
import { Secrets } from "./Secrets.ts"
import { echoMillis, partsOf, TypedSecrets } from "./TypedSecrets.ts"

/** Masked output. Its memory is reused after the call that gets it, so whoever keeps it must copy it. */
export interface MaskedChunk {
  readonly stream: StreamName
  /** Possibly empty, and cut only between characters. */
  readonly bytes: Buffer
  /** The same stream cut anywhere, for readers that must not wait for the rest of a character. */
  readonly uncut: Buffer
  readonly masks: number
}

interface MaskedStream {
  readonly redactor: Redactor
  /** The first bytes of an unfinished character. If they were passed on, the other stream could split the character. */
  partial: Buffer
}

export class Masking {
  secrets: Secrets
  private typed: TypedSecrets | undefined
  /** The fragments of the last secret answer, which are masked for `echoMillis` from the first output after it. */
  private parts: { readonly secrets: Secrets; until?: number } | undefined
  private everyPart = Secrets.none
  private readonly streams: Record<StreamName, MaskedStream>
  private readonly show: (chunk: MaskedChunk) => void

  constructor(secrets: Secrets, show: (chunk: MaskedChunk) => void) {
    const newStream = (): MaskedStream => ({ redactor: new Redactor(secrets), partial: noBytes })
    this.secrets = secrets
    this.streams = { stdout: newStream(), stderr: newStream() }
    this.show = show
  }

  /** Every secret and fragment that has been masked at any time. */
  get everySecret(): Secrets {
    return this.secrets.and(this.everyPart)
  }

  get hasTypedSecrets(): boolean {
    return this.typed !== undefined
  }

  addSecret(secret: string): Effect.Effect<void, Refused> {
    const typed = (this.typed ??= new TypedSecrets(this.secrets))
    return Effect.map(typed.add(secret), () => this.use(typed.all.and(this.parts?.secrets)))
  }

  /**
   * Masks the fragments of a secret for as long as it may be echoed. If they stayed masked, they would hit other text,
   * and so reveal the secret.
   */
  maskParts(secret: string): Effect.Effect<void> {
    return Effect.map(Effect.orDie(Secrets.none.including(partsOf(secret))), (secrets) => {
      this.parts = { secrets }
      this.everyPart = this.everyPart.and(secrets)
      this.use((this.typed?.all ?? this.secrets).and(secrets))
    })
  }

  push(stream: StreamName, bytes: Buffer): void {
    if (this.parts !== undefined && performance.now() > (this.parts.until ??= performance.now() + echoMillis)) {
      this.parts = undefined
      this.use(this.typed?.all ?? this.secrets)
    }
    this.emit(stream, (redactor) => redactor.push(bytes))
  }

  /**
   * Notes that output was skipped before these bytes. A secret or a character may have been cut on either side of the
   * gap, so this returns how many more bytes must be left out before it and after it.
   */
  skipGap(stream: StreamName, bytes: Buffer): { readonly before: number; readonly after: number } {
    this.emit(stream, (redactor) => redactor.end(true))
    const before = this.streams[stream].partial.length
    const reach = Math.min(bytes.length, this.secrets.reach)
    const after = reach + firstCharacter(bytes.subarray(reach))
    this.streams[stream] = { redactor: new Redactor(this.secrets), partial: noBytes }
    this.streams[stream].redactor.passOver(bytes.subarray(0, after))
    return { before, after }
  }

  get canLetThrough(): boolean {
    return this.streams.stdout.redactor.canLetThrough || this.streams.stderr.redactor.canLetThrough
  }

  letThrough(): void {
    for (const stream of ["stdout", "stderr"] as const) this.emit(stream, (redactor) => redactor.letThrough())
  }

  /** Passes on all that is held. With `isCutOff`, the start of a secret is masked, since its rest may have followed. */
  flush(stream: StreamName, isCutOff: boolean): void {
    this.emit(stream, (redactor) => redactor.end(isCutOff))
    const { partial } = this.streams[stream]
    this.streams[stream].partial = noBytes
    if (partial.length > 0) this.show({ stream, bytes: partial, uncut: noBytes, masks: 0 })
  }

  private use(secrets: Secrets): void {
    this.secrets = this.streams.stdout.redactor.secrets = this.streams.stderr.redactor.secrets = secrets
  }

  private emit(stream: StreamName, step: (redactor: Redactor) => Buffer): void {
    const masked = this.streams[stream]
    const { redactor, partial } = masked
    const before = redactor.count
    const safe = step(redactor)
    if (safe.length === 0) return
    const bytes = partial.length === 0 ? safe : Buffer.concat([partial, safe])
    const whole = wholeCharacters(bytes)
    masked.partial = whole === bytes.length ? noBytes : Buffer.from(bytes.subarray(whole))
    this.show({ stream, bytes: bytes.subarray(0, whole), uncut: safe, masks: redactor.count - before })
  }
}
