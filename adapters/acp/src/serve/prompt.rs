//! An editor's prompt as the text that a model gets.

use super::invalid;
use agent_client_protocol::{
    Error,
    v1::schema::{ContentBlock, EmbeddedResource, EmbeddedResourceResource::TextResourceContents},
};
use troupe_session::Text;

/// A mention stays where it stands in its sentence, and embedded files follow the prompt.
pub fn text(blocks: &[ContentBlock]) -> Result<Text, Error> {
    let (mut prompt, mut files) = (String::new(), String::new());
    for block in blocks {
        match block {
            ContentBlock::Text(content) => prompt += &content.text,
            ContentBlock::ResourceLink(link) => prompt += &format!("[{}]({})", link.name, link.uri),
            ContentBlock::Resource(EmbeddedResource { resource: TextResourceContents(file), .. }) => {
                prompt += &format!("<{}>", file.uri);
                files += &format!("\n\n## The attached file `{}`\n\n{}", file.uri, file.text);
            }
            _ => return Err(invalid("this agent takes text, links and text files; leave out images and other data")),
        }
    }
    if prompt.trim().is_empty() { Err(invalid("the prompt is empty")) } else { Ok((prompt + &files).into()) }
}
