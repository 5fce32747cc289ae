import { useEffect, useMemo } from "preact/hooks";
import { isPicture } from "../browser/files";
import type { Attachment } from "../protocol/messages";
import { Icon, IconButton } from "../ui/Icon";

export function Attachments({ files, onRemove }: { files: Attachment[]; onRemove?(file: Attachment): void }) {
  if (files.length === 0) return null;
  return (
    <ul class="attachments">
      {files.map((file, i) => (
        <li key={i}>
          <File file={file} />
          {onRemove && <IconButton icon="close" label={`Remove ${file.name}`} onClick={() => onRemove(file)} />}
        </li>
      ))}
    </ul>
  );
}

function File({ file: { name, mediaType, data } }: { file: Attachment }) {
  const picture = isPicture(mediaType);
  // Anything but a picture is only ever a download, whatever type it claims.
  const type = picture ? mediaType : "application/octet-stream";
  const url = useMemo(() => URL.createObjectURL(new Blob([data.slice()], { type })), [data, type]);
  useEffect(() => () => URL.revokeObjectURL(url), [url]);
  if (picture && data.length > 0) {
    return (
      <a class="picture" href={url} target="_blank" rel="noreferrer">
        <img src={url} alt={name || "Attached picture"} />
      </a>
    );
  }
  return (
    <a class="file" href={data.length > 0 ? url : undefined} download={name}>
      <Icon name="file" />
      <span class="clip">{name || mediaType}</span>
    </a>
  );
}
