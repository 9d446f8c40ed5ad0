{
 "signers": [
  {
   "handle": "runner-a",
   "key": "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAICgOfZeudQLGOBl42yq2EklEa5W3nGV5z/dBS72x6mEX",
   "status": "active",
   "role": "runner",
   "operator": "Lab One"
  },
  {
   "handle": "runner-b",
   "key": "ecdsa-sha2-nistp256 AAAAE2VjZHNhLXNoYTItbmlzdHAyNTYAAAAIbmlzdHAyNTYAAABBBD+t19zGVbsQyWfyXruo077TZ79AZxbD2BHnnd6WsvZoC3YwGF5o7hY+uJ7ocj4VjdC487y2NVWFVjoGKghL2Y0=",
   "status": "active",
   "role": "runner",
   "operator": "Lab Two"
  },
  {
   "handle": "runner-c",
   "key": "ssh-rsa AAAAB3NzaC1yc2EAAAADAQABAAABAQC4tevO5Pb4kfJSxiljQ3HAoXqllJjKPRSQVXPzm4VJ43LjZ2zwPsdjYokEiDt0cB9JRpVHI2iTk0baILbMGB3BEPnDX2b0l1O/zWuEUGNchEO/q6eTI6rnXeJ/xe82yU+5+jYOXzwRJa61F8lgD6WwIKGdtIrBBW2fUydiQzFahnvbz+0ZvII25ZeqfJcu2w+RHPJ5rePG5xU3G8yqG+YcwMBtOZjvi4Lqbp+GETIbTGZhHcmWfvjmcBD81vGnCJi4D0NAEM3kNYhmkQsrj3SoqSlHXPNvptMXlc9IYgkqBbAMg0I1BIpHZ2Rw1CsZgdQvyQe/GIDz/wfVKsTm5g2L",
   "status": "active",
   "role": "runner",
   "operator": "lab-one"
  },
  {
   "handle": "helper",
   "key": "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHD1lmcr6WyQ7jwFCa1a2vXnnJvc16Z2WxIpZcrgzB9k",
   "status": "active",
   "role": "contributor"
  }
 ]
}