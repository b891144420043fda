;;; org-agent-usage.el --- What models were sent, and what it cost -*- lexical-binding: t -*-

;;; Commentary:

;; Each call is a row in memory/usage/MONTH-HOST.org, which the daily budget is
;; counted from, and an entry in memory/sent/HOST.org.  The rows hold no text
;; and are kept; of the entries only the latest are.
;;
;; The command line uses this too, so it needs no link to a kernel.

;;; Code:

(require 'map)
(require 'org-agent-core)
(require 'org-agent-env)
(require 'org-agent-home)
(require 'org-agent-inert)
(require 'org-agent-methods)
(require 'org-agent-ui)

(defconst org-agent-usage--most-sent (* 2 1024 1024)
  "At how many bytes the record of what was sent replaces the one before it.")

(defconst org-agent-usage--row
  (rx-let ((cell (&rest body) (seq "|" (* blank) body (* blank)))
           (words () (cell (*? (not (any "|\n"))))))
    (rx bol (* blank)
        (cell (group (= 10 (any digit "-"))) (* (not (any "|\n"))))
        (cell (group (*? (not (any "|\n"))))) (words) (words)
        (cell (group (or "local" "remote"))) (cell (group (+ digit))) (cell (group (+ digit))) "|"))
  "Matches a call: its day, its skill, where it went, and its tokens in and out.")

;;;; Recording

(defun org-agent-usage--cell (text)
  "Return TEXT as one inert cell of a table."
  (replace-regexp-in-string "\\`[^[:alnum:]]+\\|[^[:alnum:]._/:@+-]" "_" (or text "")))

(defun org-agent-usage--sent-file (&optional older)
  "Return the name of this host's record of what was sent, or of the OLDER one."
  (format "home:memory/sent/%s%s.org" (org-agent-host) (if older ".older" "")))

(defun org-agent-usage--entry (call)
  "Return CALL as an Org entry, with the exact text of each of its parts."
  (concat "* "
          (org-agent-inert-title
           (format "%s %s to %s (%s): %s" (plist-get call :time) (plist-get call :skill)
                   (plist-get call :provider) (plist-get call :model) (plist-get call :result)))
          (org-agent-inert-privacy call)
          "\n"
          (mapconcat (lambda (part)
                       (concat "** " (org-agent-inert-title (plist-get part :title)) "\n"
                               (org-agent-inert-quote (plist-get part :text))))
                     (plist-get call :parts) "")))

(defun org-agent-usage--called (call)
  "Write CALL down."
  (pcase-let (((map (:time time) (:input input) (:output output)) call)
              (sent (org-agent-usage--sent-file)))
    (unless (string-match-p "\\`[0-9]\\{4\\}-[0-9][0-9]-[0-9: ]+\\'" time)
      (error "%S is not a time" time))
    (org-agent-with-home-lock
      (org-agent-home-append
       (format "home:memory/usage/%s-%s.org" (substring time 0 7) (org-agent-host))
       (format "| %s | %s | %s | %d | %d | %s |\n" time
               (mapconcat (lambda (key) (org-agent-usage--cell (plist-get call key)))
                          '(:skill :provider :model) " | ")
               (if (plist-get call :local) "local" "remote") input output
               (org-agent-usage--cell (plist-get call :result)))
       (concat "#+TITLE: Calls to models\n#+ORG_AGENT_FORMAT: 1\n\n"
               "| Time | Skill | Provider | Model | Where | In | Out | Result |\n|-\n"))
      (when (> (or (file-attribute-size (file-attributes (org-agent-path sent))) 0)
               org-agent-usage--most-sent)
        (rename-file (org-agent-path sent) (org-agent-path (org-agent-usage--sent-file t)) t)
        (org-agent-home-write sent ""))
      (org-agent-home-append
       sent (org-agent-usage--entry call)
       "#+TITLE: What was sent to models\n#+ORG_AGENT_FORMAT: 1\n#+STARTUP: overview\n\n"))
    nil))

(defun org-agent-usage-calls (from)
  "Return each call since the day FROM, as (DAY SKILL REMOTE IN OUT)."
  (let ((folder (org-agent-path "home:memory/usage"))
        calls)
    ;; A name with more in it is a copy that a sync tool has made.
    (dolist (file (and (file-directory-p folder)
                       (directory-files folder nil "\\`[0-9]\\{4\\}-[0-9][0-9]-[a-z0-9_-]+\\.org\\'")))
      (unless (string< file (substring from 0 7))
        (with-temp-buffer
          (insert (or (org-agent-home-read-file (expand-file-name file folder)) ""))
          (goto-char (point-min))
          (when (string-prefix-p (substring from 0 7) file)
            (while (and (not (eobp))
                        (not (and (looking-at "[ \t]*|[ \t]*\\([0-9-]\\{10\\}\\) ")
                                  (not (string< (match-string 1) from)))))
              (forward-line)))
          (while (re-search-forward org-agent-usage--row nil t)
            (unless (string< (match-string 1) from)
              (push (list (match-string 1) (match-string 2) (equal (match-string 3) "remote")
                          (string-to-number (match-string 4)) (string-to-number (match-string 5)))
                    calls))))))
    calls))

(defun org-agent-usage--tokens (calls remote)
  "Add up the tokens of the REMOTE providers, or else of the local ones.
CALLS are as from `org-agent-usage-calls'."
  (apply #'+ (mapcar (lambda (call) (if (eq (nth 2 call) remote) (+ (nth 3 call) (nth 4 call)) 0))
                     calls)))

(defun org-agent-usage--spent (arguments)
  "Return the tokens that remote providers have used on the :day of ARGUMENTS."
  (org-agent-usage--tokens (org-agent-usage-calls (plist-get arguments :day)) t))

(defun org-agent-usage--api-key (arguments)
  "Return the API key for the :host of ARGUMENTS, or nil."
  (org-agent-env-api-key (plist-get arguments :host)))

(setf (alist-get 'called org-agent-methods) #'org-agent-usage--called
      (alist-get 'spent org-agent-methods) #'org-agent-usage--spent
      (alist-get 'api-key org-agent-methods) #'org-agent-usage--api-key)

;;;; Looking

(defun org-agent-usage--table-row (day skill calls)
  "Return the row of SKILL on DAY.
It sums up CALLS."
  (format "| %s | %s | %d | %d | %d |\n" day skill (length calls)
          (org-agent-usage--tokens calls t) (org-agent-usage--tokens calls nil)))

;;;###autoload
(defun org-agent-usage (&optional days)
  "Show the tokens that models have used, by day and skill.
It covers 30 days, or as many DAYS as the prefix argument says."
  (interactive "P")
  (let* ((days (if days (prefix-numeric-value days) 30))
         (calls (org-agent-usage-calls (format-time-string "%F" (time-since (* 86400 (1- days))))))
         (sorted (lambda (key calls) (sort (seq-group-by key calls)
                                           (lambda (a b) (string< (car a) (car b))))))
         (inhibit-read-only t))
    (unless calls (user-error "No model has been called in the last %d days" days))
    (pop-to-buffer "*org-agent usage*")
    (erase-buffer)
    (org-mode)
    (insert "#+TITLE: Tokens used\n\n"
            "Remote tokens count toward ORG_AGENT_DAILY_TOKENS.  "
            (substitute-command-keys "\\[org-agent-sent] shows the text.\n\n")
            "| Day | Skill | Calls | Remote | Local |\n")
    (pcase-dolist (`(,day . ,of-day) (reverse (funcall sorted #'car calls)))
      (insert "|-\n" (org-agent-usage--table-row day "/all/" of-day))
      (pcase-dolist (`(,skill . ,of-skill) (funcall sorted #'cadr of-day))
        (insert (org-agent-usage--table-row "" skill of-skill))))
    (forward-line -1)
    (org-table-align)
    (goto-char (point-min))
    (set-buffer-modified-p nil)
    (view-mode 1)))

;;;###autoload
(defun org-agent-sent (&optional older)
  "Show exactly what was sent to models from this machine, and their replies.
With the prefix argument OLDER, show the calls before those."
  (interactive "P")
  (let ((path (org-agent-path (org-agent-usage--sent-file older))))
    (unless (file-exists-p path) (user-error "Nothing has been sent%s" (if older " before" "")))
    (let ((enable-local-variables nil)) (view-file path))
    (visual-line-mode 1)
    (goto-char (point-max))
    (when (and (derived-mode-p 'org-mode) (re-search-backward "^\\* " nil t))
      (org-agent-ui-reveal 'subtree)
      (set-window-start nil (point)))))

(provide 'org-agent-usage)
;;; org-agent-usage.el ends here
