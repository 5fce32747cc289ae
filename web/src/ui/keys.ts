/** Whether a key belongs to an input method. Safari reports the Enter that ends a composition only by its key code. */
export const composing = (event: KeyboardEvent): boolean => event.isComposing || event.keyCode === 229;
