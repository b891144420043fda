;;; org-agent-consent.el --- Choose what remote providers may be sent -*- lexical-binding: t -*-

;;; Commentary:

;; The kernel calls no remote provider until the user has seen the files and
;; agreed.  The choice is kept beside the keys, where no plan can change it.
;; Only a command of the user's opens the list; a capture gives a notice.

;;; Code:

(require 'org-agent-core)
(require 'org-agent-feed)
(require 'org-agent-home)
(require 'org-agent-review)

(defconst org-agent-consent--buffer "*org-agent consent*"
  "The buffer that lists the files.")

(defvar org-agent-consent--declined nil
  "The providers that the user has put off in this session.")

(defvar-local org-agent-consent--providers nil "The providers that the list is about.")
(defvar-local org-agent-consent--then nil "The function that waits for the choice.")

;;;; The stored choice

(defun org-agent-consent--file ()
  "Return the path of the stored choice."
  (expand-file-name "consent.json" org-agent-home))

(defun org-agent-consent--stored (&optional _)
  "Return the choice, a plist of :providers and the paths that are :withheld."
  (when-let* ((text (org-agent-home-read-file (org-agent-consent--file))))
    (org-agent-decode text)))

(setf (alist-get 'consent org-agent-methods) #'org-agent-consent--stored)

(defun org-agent-consent--get (key)
  "Return KEY of the stored choice, or nil if that cannot be read."
  (let ((stored (ignore-error json-error (org-agent-consent--stored))))
    (and (listp stored) (eql (plist-get stored :version) 1) (plist-get stored key))))

(defun org-agent-consent--store (providers)
  "Store the ticks in this buffer, and that PROVIDERS are allowed."
  (let ((withheld (org-agent-consent--get :withheld)))
    (save-excursion
      (goto-char (point-min))
      (while (not (eobp))
        (when-let* ((path (get-text-property (point) 'org-agent-path)))
          (setq withheld (delete path withheld))
          (when (looking-at-p "\\[ ]") (push path withheld)))
        (forward-line)))
    (org-agent-home-write-file
     (org-agent-consent--file)
     (org-agent-encode (list :version 1 :providers (vconcat providers)
                             :withheld (vconcat (sort withheld #'string<)))))))

;;;; The list

(defun org-agent-consent--insert (file withheld)
  "Insert the line of FILE, which is unticked if its path is among WITHHELD."
  (let* ((path (org-agent-path (plist-get file :file)))
         (kept (plist-get file :kept))
         (name (format "%-40s " (plist-get file :file))))
    (insert
     (if (plist-get file :private)
         (propertize (concat "    " name "private\n") 'face 'shadow)
       (propertize (concat (if (member path withheld) "[ ] " "[X] ") name
                           (format (ngettext "%d entry" "%d entries" (plist-get file :open))
                                   (plist-get file :open))
                           (and (> kept 0) (format "; %d private, never sent" kept))
                           "\n")
                   'org-agent-path path)))))

(defun org-agent-consent--show (providers then)
  "List the files that PROVIDERS may be sent, and call THEN after the choice."
  (let ((files (org-agent-request-now 'sendable nil))
        (withheld (org-agent-consent--get :withheld))
        (inhibit-read-only t))
    (pop-to-buffer org-agent-consent--buffer)
    (org-agent-consent-mode)
    (erase-buffer)
    (setq org-agent-consent--providers providers org-agent-consent--then then)
    (insert "Entries from the ticked files may be sent to:\n\n"
            (mapconcat (lambda (name) (concat "    " (propertize name 'face 'bold) "\n")) providers "")
            "\nOnly what a question needs is sent; "
            (substitute-command-keys "\\[org-agent-sent] shows it.\n")
            "Files that you add later count as ticked.\n\n")
    (save-excursion (dolist (file files) (org-agent-consent--insert file withheld)))))

(defun org-agent-consent-toggle (start end)
  "Tick or untick the file at point, or each file from START to END.
They all become the opposite of the first."
  (interactive (if (use-region-p) (list (region-beginning) (region-end)) (list (point) (point)))
               org-agent-consent-mode)
  (let ((inhibit-read-only t) mark)
    (goto-char start)
    (beginning-of-line)
    (while (progn (when (get-text-property (point) 'org-agent-path)
                    (setq mark (or mark (if (looking-at-p "\\[ ]") ?X ?\s)))
                    (subst-char-in-region (1+ (point)) (+ 2 (point)) (char-after (1+ (point))) mark))
                  (forward-line)
                  (< (point) end)))
    (deactivate-mark)))

(defun org-agent-consent--finish (agreed)
  "Store the ticks and whether the user AGREED, and go on with what waited."
  (let ((others (seq-difference (org-agent-consent--get :providers) org-agent-consent--providers))
        (then org-agent-consent--then))
    (org-agent-consent--store (append others (and agreed org-agent-consent--providers)))
    (setq org-agent-consent--declined (and (not agreed) org-agent-consent--providers))
    (quit-window t)
    (message (if agreed "The ticked files may be sent" "Nothing is sent to a remote provider"))
    (when then (funcall then))))

(defun org-agent-consent-agree ()
  "Let the ticked files be sent to these providers."
  (interactive nil org-agent-consent-mode)
  (org-agent-consent--finish t))

(defun org-agent-consent-refuse ()
  "Send nothing to these providers, even if you agreed before."
  (interactive nil org-agent-consent-mode)
  (org-agent-consent--finish nil))

(defvar org-agent-consent-mode-map
  (let ((map (make-sparse-keymap)))
    (define-key map (kbd "SPC") #'org-agent-consent-toggle)
    (define-key map (kbd "RET") #'org-agent-consent-toggle)
    (define-key map (kbd "C-c C-c") #'org-agent-consent-agree)
    (define-key map (kbd "C-c C-k") #'org-agent-consent-refuse)
    (define-key map "q" #'quit-window)
    map)
  "The keys of the list of files.")

(define-derived-mode org-agent-consent-mode special-mode "Consent"
  "Choose the files that remote providers may be sent."
  :interactive nil
  (org-agent-outrank-evil org-agent-consent-mode-map)
  (setq truncate-lines t
        header-line-format (org-agent-key-hints '(("SPC" "tick or untick") ("C-c C-c" "agree")
                                                  ("C-c C-k" "send nothing") ("q" "quit")))))

;;;###autoload
(defun org-agent-consent ()
  "Choose which files may be sent to the remote providers, or that none may."
  (interactive)
  (org-agent-consent--show
   (or (org-agent-request-now 'remote-providers nil)
       (user-error "No remote provider is set up, so nothing leaves this machine"))
   nil))

(defun org-agent-consent-then (function)
  "Call FUNCTION, for a command that would use a model.
If a remote provider lacks consent, the user first gives or refuses it."
  (let* ((providers (org-agent-request-now 'remote-providers nil))
         (settled (append org-agent-consent--declined (org-agent-consent--get :providers))))
    (if (seq-difference providers settled)
        (org-agent-consent--show providers function)
      (funcall function))))

(provide 'org-agent-consent)
;;; org-agent-consent.el ends here
