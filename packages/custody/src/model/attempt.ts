/** The result, or `undefined` if it throws. For what may fail without harm. */
export const attempt = <A>(action: () => A): A | undefined => {
  try {
    return action()
  } catch {
    return undefined
  }
}
