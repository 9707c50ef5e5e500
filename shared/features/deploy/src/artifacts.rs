//! The account's bucket for what stacks are made from: code, modules and templates.

use bytes::Bytes;
use kubefn_aws::{Aws, Client, S3Url};
use kubefn_formats::text;

use crate::Result;

/// How many hexadecimal digits of the content's SHA-256 are in a key.
const HASH_LENGTH: usize = 32;

/// A file's name that follows from its content.
pub fn content_name(extension: &str, content: &[u8]) -> String {
    format!("{}.{extension}", &text::sha256(content)[..HASH_LENGTH])
}

/// One bucket for each account and region, and the files that are to go into it.
pub struct Artifacts<'a> {
    aws: &'a Aws,
    client: &'a Client<'a>,
    /// The account's id.
    pub account: &'a str,
    pub bucket: String,
    /// Each file's key and content.
    staged: Vec<(String, Bytes)>,
}

impl<'a> Artifacts<'a> {
    /// The bucket of the client's account and region. It need not exist.
    pub async fn of(aws: &'a Aws, client: &'a Client<'a>) -> Result<Self> {
        let account = aws.account(Some(&client.region)).await?;
        Ok(Self {
            aws,
            client,
            bucket: format!("kubefn-{account}-{}", client.region),
            account,
            staged: Vec::new(),
        })
    }

    /// Gives the key that a file will have. The key names the content, so that nothing is
    /// overwritten and a stack's rollback finds the old file.
    pub fn stage(&mut self, folder: &str, extension: &str, content: Vec<u8>) -> String {
        let key = format!("{folder}/{}", content_name(extension, &content));
        self.staged.push((key.clone(), content.into()));
        key
    }

    /// Uploads the staged files, and first creates the bucket if there is none.
    pub async fn upload(&self) -> Result<()> {
        // Anyone could have taken so guessable a name, so each call checks the bucket's owner.
        if !self.aws.has_bucket(&self.bucket, self.account).await? {
            self.aws
                .create_bucket(&self.bucket, &self.client.region)
                .await?;
        }
        for (key, content) in &self.staged {
            let url = S3Url {
                bucket: self.bucket.clone(),
                key: key.clone(),
            };
            self.aws
                .upload(&url, content.clone(), Some(self.account))
                .await?;
        }
        Ok(())
    }

    /// The URL by which CloudFormation reads an uploaded file.
    pub fn https_url(&self, key: &str) -> String {
        let region = &self.client.region;
        let domain = self.client.domain();
        format!("https://{}.s3.{region}.{domain}/{key}", self.bucket)
    }
}
