import { create } from "@bufbuild/protobuf";
import { limits } from "../protocol/limits";
import { type Attachment, AttachmentSchema } from "../protocol/messages";

/** The types that are shown as pictures. SVG is not one: it is a document, and can hold script. */
export const isPicture = (mediaType: string): boolean => /^image\/(png|jpeg|gif|webp)$/.test(mediaType);

const smallPictureBytes = 1 << 20;
/** Models scale anything larger down themselves. */
const longestSide = 2000;

/** Reads a file to go with the others, or throws an error for people. A camera's photo is scaled down to fit. */
export async function readAttachment(file: File, others: Attachment[]): Promise<Attachment> {
  const photo = file.type.startsWith("image/") && file.size > smallPictureBytes;
  const scaled = photo ? await scaleDown(file).catch(() => null) : null;
  const blob = scaled && scaled.size < file.size ? scaled : file;
  if (blob.size > limits.command) throw new Error(`${file.name} is larger than the 8 MiB that a message can hold.`);
  if (others.reduce((size, { data }) => size + data.length, blob.size) > limits.commandBody) {
    throw new Error(`${file.name} does not fit in this message, which can hold 8 MiB in all.`);
  }
  const bytes = await blob.arrayBuffer().catch(() => {
    throw new Error(`${file.name} cannot be read. If it is a folder, attach the files in it.`);
  });
  return create(AttachmentSchema, {
    name: blob === file ? file.name : file.name.replace(/(\.\w+)?$/, ".jpg"),
    mediaType: blob.type || "application/octet-stream",
    data: new Uint8Array(bytes),
  });
}

async function scaleDown(file: File): Promise<Blob | null> {
  const picture = await createImageBitmap(file);
  const scale = Math.min(1, longestSide / Math.max(picture.width, picture.height));
  const canvas = new OffscreenCanvas(Math.ceil(picture.width * scale), Math.ceil(picture.height * scale));
  const context = canvas.getContext("2d");
  if (!context) return null;
  context.fillStyle = "white";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(picture, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.85 });
}
