// The keepers of one helper.
import { Effect } from "effect"
import { type Address, type Helper, type HelperMode, launchHelper } from "./Helper.ts"
import { Link } from "./Link.ts"

/** Milliseconds that closing waits for the helper to exit. */
const exitTime = 1000

export class Keepers {
  private readonly helper: Helper
  private readonly identity: string
  private known: Address | string | undefined
  /** The keeper of a job that left nothing behind. It spares the next job a connection and a fork. */
  private spare: Link | undefined
  /** A keeper whose job is in the host's session has left that session, and so cannot start another there. */
  private readonly isReusing: boolean

  constructor(binary: string, identity: string, mode: HelperMode) {
    this.helper = launchHelper(binary, mode)
    this.identity = identity
    this.isReusing = mode !== "join"
  }

  /** Whether a host with these credentials may start jobs here. */
  serves(identity: string): boolean {
    return identity === this.identity && this.helper.usable()
  }

  /** Waits for the helper's address, or for the reason why it has none. */
  readonly address: Effect.Effect<Address | string> = Effect.suspend(() =>
    this.known === undefined
      ? Effect.promise(async () => (this.known = await this.helper.ready))
      : Effect.succeed(this.known),
  )

  take(address: Address): Link {
    const spare = this.spare
    this.spare = undefined
    return spare?.idle ? spare : new Link(address)
  }

  /** Offers a link whose job is over. Gives whether it was kept. */
  giveBack(link: Link): boolean {
    if (!this.isReusing || this.spare !== undefined || !this.helper.usable()) return false
    this.spare = link
    return true
  }

  /** Takes no more jobs. The helper exits after those that it has. */
  dismiss(): void {
    this.spare?.close()
    this.spare = undefined
    this.helper.dismiss()
  }

  /** Dismisses the helper, and waits a little for it to exit. */
  readonly close: Effect.Effect<void> = Effect.callback<void>((resume) => {
    this.dismiss()
    const done = (): void => {
      clearTimeout(timer)
      resume(Effect.void)
    }
    const timer = setTimeout(done, exitTime)
    void this.helper.exited.then(done)
  })
}
