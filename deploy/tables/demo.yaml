input: s3://leanset-demo/waves/
store: s3://leanset-demo/waves-store
label: label
keep: 0.1
schedule: "0 2 * * *"
